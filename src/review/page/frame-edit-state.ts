import type { Correction, Edit } from '../../choroid/correction.ts';
import { getErrorMessage } from '../../util/errors.ts';
import type { FrameSummary } from '../../report/contents.ts';
import type { OpenFrameResponse, SaveResponse } from '../messages.ts';
import { fetchImage, fetchFrame, sendSaveRequest } from './client.ts';

export interface LoadedFrame extends OpenFrameResponse {
  image: HTMLImageElement;
}

const isEmptyCorrection = ({ edits, verdict }: Correction) => edits.length === 0 && !verdict;

/**
 * The page's state for one frame, with its undo history. Changes apply optimistically and are saved in the background.
 */
export class FrameEditState {
  readonly summary: FrameSummary;
  readonly loaded: Promise<void>;
  frame: LoadedFrame | undefined;
  /** The message of the last failure to load or save the frame. */
  errorMessage: string | undefined;
  isUnsaved = false;
  readonly #onChange: (summaries?: FrameSummary[]) => void;
  readonly #undoStack: Correction[] = [];
  #redoStack: Correction[] = [];
  #isSaving = false;

  constructor(summary: FrameSummary, onChange: (summaries?: FrameSummary[]) => void) {
    this.summary = summary;
    this.#onChange = onChange;
    this.loaded = Promise.all([fetchFrame(summary), fetchImage(summary)]).then(
      ([response, image]) => {
        this.frame = { ...response, image };
        onChange(response.lines);
      },
      (error) => this.#setError(error),
    );
  }

  get canUndo(): boolean {
    return this.#undoStack.length > 0 || Boolean(this.frame && !isEmptyCorrection(this.frame.correction));
  }

  get canRedo(): boolean {
    return this.#redoStack.length > 0;
  }

  /** Appends `edit`, and clears a `rejected` verdict. */
  addEdit(edit: Edit): void {
    this.#updateCorrection(({ edits, verdict }) => ({
      edits: [...edits, edit],
      verdict: verdict === 'rejected' ? undefined : verdict,
    }));
  }

  setVerdict(verdict: Correction['verdict']): void {
    if (this.frame?.correction.verdict !== verdict) this.#updateCorrection(() => ({ verdict }));
  }

  resetToAutomatic(): void {
    this.#updateCorrection(() => ({ edits: [], verdict: undefined }));
  }

  /** Once the undo stack is empty, removes the stored verdict, and then the stored edits one at a time. */
  undo(): void {
    if (!this.frame || !this.canUndo) return;
    const current = this.frame.correction;
    this.#redoStack.push(current);
    this.#setCorrection(
      this.#undoStack.pop() ?? {
        ...current,
        verdict: undefined,
        edits: current.verdict ? current.edits : current.edits.slice(0, -1),
      },
    );
  }

  redo(): void {
    if (!this.frame || !this.canRedo) return;
    this.#undoStack.push(this.frame.correction);
    this.#setCorrection(this.#redoStack.pop()!);
  }

  releaseImage(): void {
    void this.loaded.then(() => this.frame && URL.revokeObjectURL(this.frame.image.src));
  }

  async save(): Promise<void> {
    if (this.#isSaving || !this.frame) return;
    const { frame } = this;
    this.#isSaving = true;
    try {
      while (this.isUnsaved) {
        const { correction, revision } = frame;
        const response: SaveResponse = await sendSaveRequest(this.summary, {
          revision,
          correction: isEmptyCorrection(correction) ? undefined : correction,
        });
        Object.assign(frame, { warning: undefined }, response);
        // The correction may have changed while the request was pending.
        this.isUnsaved = frame.correction !== correction;
        this.errorMessage = undefined;
        // The deleted correction may have been based on an earlier model's result, so the current result is fetched.
        if (isEmptyCorrection(correction) && revision > 0 && !this.isUnsaved) await this.#fetchAutomaticResult(frame);
        this.#onChange(response.lines);
      }
    } catch (error) {
      this.#setError(error);
    } finally {
      this.#isSaving = false;
    }
  }

  async #fetchAutomaticResult(frame: OpenFrameResponse): Promise<void> {
    const { correction } = await fetchFrame(this.summary);
    if (!this.isUnsaved) frame.correction = correction;
  }

  #updateCorrection(getChanges: (current: Correction) => Partial<Correction>): void {
    if (!this.frame) return;
    const current = this.frame.correction;
    this.#undoStack.push(current);
    this.#redoStack = [];
    this.#setCorrection({ ...current, ...getChanges(current) });
  }

  #setCorrection(correction: Correction): void {
    this.frame!.correction = correction;
    this.isUnsaved = true;
    this.#onChange();
    void this.save();
  }

  #setError(error: unknown): void {
    this.errorMessage = getErrorMessage(error);
    this.#onChange();
  }
}
