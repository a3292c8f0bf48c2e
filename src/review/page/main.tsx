import { render } from 'preact';
import { useLayoutEffect, useMemo, useState } from 'preact/hooks';
import { compareNames } from '../../formats/name-order.ts';
import { clamp } from '../../imaging/plane.ts';
import type { FrameSummary } from '../../report/contents.ts';
import { readEmbeddedData, FILTERS, filterFrames, formatFrameName } from '../../report/page/format.ts';
import { getFrameQuery } from './client.ts';
import { MeasurementPanel } from './measurement-panel.tsx';
import './review.css';
import { ScanList } from './scan-list.tsx';
import { Toolbar, ViewBar } from './toolbar.tsx';
import { DEFAULT_SETTINGS, type EditorSettings } from './tools.ts';
import { useKeyBindings } from './use-key-bindings.ts';
import { useFrameEditStates } from './use-frame-edit-states.ts';
import { Viewer } from './viewer.tsx';

const allSummaries = readEmbeddedData<FrameSummary[]>();
const compareFrames = (a: FrameSummary, b: FrameSummary) => compareNames(a.source, b.source) || a.frame - b.frame;

function ReviewPage() {
  const [{ filter, text, order }, setQuery] = useState({ filter: 'All', text: '', order: 'Doubtful first' });
  // The list is not recomputed after a review, so that "previous" returns to the frame that was just shown.
  const summaries = useMemo(
    () => filterFrames(order === 'By name' ? allSummaries.toSorted(compareFrames) : allSummaries, filter, text),
    [filter, text, order],
  );
  const [selected, setSelected] = useState(
    () =>
      allSummaries.find((frame) => `#${getFrameQuery(frame)}` === location.hash) ??
      allSummaries.find(({ overlayInfix }) => overlayInfix),
  );
  const index = Math.max(0, summaries.indexOf(selected!));
  const summary = summaries[index];
  const [settings, setSettings] = useState(DEFAULT_SETTINGS);
  const { editState, unsavedStates } = useFrameEditStates(
    allSummaries,
    summary,
    [1, 2, -1].map((offset) => summaries[index + offset]),
  );

  const selectIndex = (targetIndex: number) => setSelected(summaries[clamp(targetIndex, 0, summaries.length - 1)]);
  const selectNext = () => selectIndex(index + 1);
  const selectPrevious = () => selectIndex(index - 1);
  useKeyBindings({
    arrowright: selectNext,
    arrowdown: selectNext,
    arrowleft: selectPrevious,
    arrowup: selectPrevious,
    home: () => selectIndex(0),
    end: () => selectIndex(Infinity),
  });
  useLayoutEffect(() => summary && history.replaceState(null, '', `#${getFrameQuery(summary)}`), [summary]);

  const createQueryHandler = (name: string) => (event: { currentTarget: HTMLInputElement | HTMLSelectElement }) =>
    setQuery({ filter, text, order, [name]: event.currentTarget.value });
  const toolbarProps = {
    editState,
    settings,
    onChange: (changes: Partial<EditorSettings>) => setSettings((current) => ({ ...current, ...changes })),
  };
  const failedState = unsavedStates.find(({ errorMessage }) => errorMessage);
  const reviewedCount = allSummaries.filter(FILTERS.Reviewed!).length;
  return (
    <>
      <nav>
        <header>
          <h1>Choroid review</h1>
          <span class="muted" role="status">
            {unsavedStates.length > 0 ? (failedState ? 'Not saved' : 'Saving…') : 'All saved'}
          </span>
        </header>
        <label class="muted">
          {reviewedCount.toLocaleString('en')} of {allSummaries.length.toLocaleString('en')} reviewed
          <progress value={reviewedCount} max={allSummaries.length} />
        </label>
        <input type="search" placeholder="Find a name" onInput={createQueryHandler('text')} />
        <div class="verdict">
          <select aria-label="Show" onChange={createQueryHandler('filter')}>
            {Object.keys(FILTERS).map((name) => (
              <option>{name}</option>
            ))}
          </select>
          <select aria-label="Order" onChange={createQueryHandler('order')}>
            <option>Doubtful first</option>
            <option>By name</option>
          </select>
        </div>
        <ScanList summaries={summaries} index={index} onSelect={selectIndex} />
        <p class="muted">
          <kbd>←</kbd> <kbd>→</kbd> previous and next
        </p>
      </nav>
      <main>
        <Toolbar {...toolbarProps} />
        {failedState && (
          <p class="alert" role="alert">
            {formatFrameName(failedState.summary)} is not saved. {failedState.errorMessage}{' '}
            <button onClick={() => unsavedStates.forEach((state) => state.save())}>Try again</button>
          </p>
        )}
        {editState?.frame?.warning && (
          <p class="reason">The corrections are saved, but some are not in the tables yet. {editState.frame.warning}</p>
        )}
        {editState?.frame ? (
          <Viewer
            frame={editState.frame}
            row={editState.summary.row}
            settings={settings}
            onEdit={(edit) => editState.addEdit(edit)}
          />
        ) : (
          <p class="viewer empty">{editState?.errorMessage}</p>
        )}
        <ViewBar {...toolbarProps} />
      </main>
      {editState && <MeasurementPanel editState={editState} onVerdict={selectNext} />}
    </>
  );
}

render(<ReviewPage />, document.body.appendChild(Object.assign(document.createElement('div'), { id: 'review' })));
