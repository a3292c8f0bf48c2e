import { useEffect, useLayoutEffect, useMemo, useReducer } from 'preact/hooks';
import type { FrameSummary } from '../../report/contents.ts';
import { getFrameQuery } from './client.ts';
import { FrameEditState } from './frame-edit-state.ts';

/** The least recently used states beyond this count are evicted, with their undo history, unless they are unsaved. */
const MAX_CACHED_STATES = 24;

/** Returns the edit state of `summary` and all unsaved states. `neighbours` are prefetched once it has loaded. */
export function useFrameEditStates(
  allSummaries: FrameSummary[],
  summary: FrameSummary | undefined,
  neighbours: (FrameSummary | undefined)[],
) {
  const [, forceRender] = useReducer<number, void>((count) => count + 1, 0);
  const editStates = useMemo(() => new Map<FrameSummary, FrameEditState>(), []);
  const summariesByQuery = useMemo(() => new Map(allSummaries.map((frame) => [getFrameQuery(frame), frame])), []);

  function handleChange(summaries: FrameSummary[] = []): void {
    for (const updated of summaries)
      Object.assign(summariesByQuery.get(getFrameQuery(updated)) ?? {}, { sketch: undefined }, updated);
    forceRender();
  }
  function getEditState(requested: FrameSummary): FrameEditState {
    const editState = editStates.get(requested) ?? new FrameEditState(requested, handleChange);
    editStates.delete(requested);
    editStates.set(requested, editState);
    for (const staleState of [...editStates.values()].slice(0, -MAX_CACHED_STATES))
      if (!staleState.isUnsaved && editStates.delete(staleState.summary)) staleState.releaseImage();
    return editState;
  }

  const editState = summary && getEditState(summary);
  const listUnsavedStates = () => [...editStates.values()].filter(({ isUnsaved }) => isUnsaved);
  useLayoutEffect(() => {
    let isCurrent = true;
    void editState?.loaded.then(
      () => isCurrent && neighbours.forEach((neighbour) => neighbour && getEditState(neighbour)),
    );
    return () => {
      isCurrent = false;
      // A frame that failed to load is evicted, so that selecting it again retries.
      if (editState?.errorMessage && !editState.frame) editStates.delete(editState.summary);
    };
  }, [editState]);
  useEffect(
    () => addEventListener('beforeunload', (event) => listUnsavedStates().length > 0 && event.preventDefault()),
    [],
  );
  return { editState, unsavedStates: listUnsavedStates() };
}
