import { RunError } from '../../util/errors.ts';
import type { ItemHeader, Failure } from '../../workers/task.ts';
import type { FailedItem, Item } from '../stage.ts';

/** Replaces an item that a branch dropped, so that the branches of a join stay aligned. */
export interface SkipMarker extends ItemHeader {
  skipped: true;
}

export type Entry = Item<unknown> | FailedItem | SkipMarker;

/** The unit of transfer between stages. The consumer calls `release` to return the credit to the producer. */
export interface Packet {
  entry: Entry;
  release(): void;
}

export const getItemHeader = ({
  key,
  epoch,
  position,
  repeat,
  metadata,
  stagingDirectory,
}: ItemHeader): ItemHeader => ({
  key,
  epoch,
  position,
  repeat,
  metadata,
  stagingDirectory,
});

export class StageError extends RunError {
  constructor({ stage, message }: Failure, key?: string) {
    super(`Stage "${stage}" failed${key === undefined ? '' : ` on ${key}`}: ${message}`);
  }
}
