import { useLayoutEffect, useRef } from 'preact/hooks';
import type { FrameSummary } from '../../report/contents.ts';
import { formatFrameName } from '../../report/page/format.ts';
import { Badge, ROWS_PER_PAGE, Pager } from '../../report/page/components.tsx';

/** Shows the page of the list that contains the frame at `index`. */
export function ScanList({
  summaries,
  index,
  onSelect,
}: {
  summaries: FrameSummary[];
  index: number;
  onSelect(index: number): void;
}) {
  const page = Math.floor(Math.max(0, index) / ROWS_PER_PAGE);
  const listRef = useRef<HTMLDivElement>(null);
  useLayoutEffect(
    () => void listRef.current!.querySelector('[aria-current=true]')?.scrollIntoView({ block: 'nearest' }),
    [index],
  );
  return (
    <>
      <div class="list" ref={listRef}>
        {summaries.slice(page * ROWS_PER_PAGE, (page + 1) * ROWS_PER_PAGE).map((summary, offset) => (
          <button
            tabIndex={-1}
            title={formatFrameName(summary)}
            aria-current={page * ROWS_PER_PAGE + offset === index}
            onClick={() => onSelect(page * ROWS_PER_PAGE + offset)}
          >
            <span class="name">
              <bdi>{formatFrameName(summary)}</bdi>
            </span>
            <Badge text={summary.row.review ?? summary.row.status} />
          </button>
        ))}
        {summaries.length === 0 && <p class="muted">No scan matches.</p>}
      </div>
      <Pager page={page} count={summaries.length} onPageChange={(newPage) => onSelect(newPage * ROWS_PER_PAGE)} />
    </>
  );
}
