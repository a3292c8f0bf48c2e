import { groupAdjacent } from '../graphs/group-adjacent.ts';
import type { FailedItem, Item } from '../graphs/stage.ts';
import type { GatheredAcquisition, StagedFrame, TableRows } from './acquisition-items.ts';
import { getFileMetadata, getFrameMetadata, isFrameMetadata } from './item-metadata.ts';

type FrameItem = Item<StagedFrame> | FailedItem;

const getFailure = (item: FrameItem) => ('failure' in item ? item.failure : undefined);
const isFileFailure = (item: FrameItem) => 'failure' in item && !isFrameMetadata(item.metadata);

function isSameAcquisition(first: FrameItem, item: FrameItem): boolean {
  if (getFileMetadata(first).source !== getFileMetadata(item).source) return false;
  return isFileFailure(item) || getFrameMetadata(first).firstFrame === getFrameMetadata(item).firstFrame;
}

function createAcquisition(items: FrameItem[]): GatheredAcquisition {
  const lastItem = items.at(-1)!;
  const { message: problem, isSkipped, isPermanent } = getFailure(lastItem) ?? {};
  // Frames that precede a failure of their file are dropped, since they would be taken for the whole acquisition.
  if (isFileFailure(lastItem))
    return { file: getFileMetadata(lastItem), frames: [], problem, skipped: isSkipped, isRetryable: !isPermanent };

  const file = getFrameMetadata(items[0]!);
  const isWholeFile = file.firstFrame === 0 && items.length === file.frameCount && lastItem.metadata?.isLastInFile;
  if (isWholeFile && items.every((item) => getFailure(item)?.isSkipped))
    return { file, frames: [], problem, skipped: true };
  return {
    file,
    frames: items.map((item) => ({
      metadata: getFrameMetadata(item),
      ...('failure' in item ? { problem: item.failure.message } : { image: item.value.image }),
    })),
    isRetryable: items.some((item) => 'failure' in item && !item.failure.isPermanent),
  };
}

/** Emits each acquisition as soon as its last frame arrives. */
export async function* groupByAcquisition(input: AsyncIterable<FrameItem>): AsyncGenerator<Item<GatheredAcquisition>> {
  const groups = groupAdjacent(input, {
    isSameGroup: isSameAcquisition,
    isComplete: (item, count) => isFileFailure(item) || count >= getFrameMetadata(item).frameCount,
  });
  for await (const items of groups) {
    const lastItem = items.at(-1)!;
    const { key, stagingDirectory } = isFileFailure(lastItem) ? lastItem : items[0]!;
    const metadata = { isLastInFile: isFileFailure(lastItem) || lastItem.metadata?.isLastInFile };
    yield { key, epoch: 0, stagingDirectory, metadata, value: createAcquisition(items) };
  }
}

/** Emits the items of each input file as soon as its last item arrives. */
export const groupByFile = (input: AsyncIterable<Item<TableRows>>): AsyncGenerator<Item<TableRows>[]> =>
  groupAdjacent(input, {
    isSameGroup: (first, item) => first.value.source === item.value.source,
    isComplete: ({ metadata }) => Boolean(metadata?.isLastInFile),
  });
