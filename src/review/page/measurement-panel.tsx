import { useMemo } from 'preact/hooks';
import { formatFrameName } from '../../report/page/format.ts';
import { Badge, ThicknessProfile, MeasurementList } from '../../report/page/components.tsx';
import type { FrameEditState } from './frame-edit-state.ts';
import { ShortcutButton } from './toolbar.tsx';

/** Shows the frame's measurements, and the buttons that accept or reject it. */
export function MeasurementPanel({ editState, onVerdict }: { editState: FrameEditState; onVerdict(): void }) {
  const { summary, frame } = editState;
  const { row } = summary;
  const verdict = frame?.correction.verdict;
  const createVerdictHandler = (newVerdict: typeof verdict) => () => {
    editState.setVerdict(newVerdict);
    onVerdict();
  };
  const profile = useMemo(() => <ThicknessProfile summary={summary} height={170} />, [row]);
  return (
    <aside class="panel">
      <h2>{formatFrameName(summary)}</h2>
      <div class="bar">
        <Badge text={row.status} />
        <Badge text={row.review} />
        <span class="muted">{row.eye}</span>
      </div>
      <div class="verdict">
        <ShortcutButton
          shortcut="a"
          class="accepted"
          isPressed={verdict === 'accepted'}
          disabled={!frame}
          onPress={createVerdictHandler('accepted')}
        >
          Accept
        </ShortcutButton>
        <ShortcutButton
          shortcut="r"
          class="rejected"
          isPressed={verdict === 'rejected'}
          disabled={!frame}
          onPress={createVerdictHandler('rejected')}
        >
          Reject
        </ShortcutButton>
      </div>
      {frame && (
        <>
          <div class={editState.isUnsaved ? 'stale' : ''}>
            <MeasurementList row={row} automaticRow={frame.automatic} />
          </div>
          {row.reason && <p class="reason">{row.reason}</p>}
          {profile}
          <button disabled={!row.review} onClick={() => editState.resetToAutomatic()}>
            Back to the automatic result
          </button>
        </>
      )}
    </aside>
  );
}
