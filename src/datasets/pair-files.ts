import path from 'node:path';
import type { FoundFile } from '../formats/find-files.ts';

export type Pairing = { name: string } & (
  { image: FoundFile; mask: FoundFile; vessels?: FoundFile } | { problem: string }
);

export const removeExtension = (name: string): string => name.slice(0, name.length - path.extname(name).length);

/** Normalizes to NFC, since macOS and other systems encode accented names with different code points. */
const getStem = ({ name }: FoundFile) => removeExtension(name).normalize();

function groupByStem(files: FoundFile[], suffix = ''): Map<string, FoundFile[]> {
  return Map.groupBy(files, (file) => {
    const stem = getStem(file);
    return stem.endsWith(suffix) ? stem.slice(0, stem.length - suffix.length) : stem;
  });
}

/** The label files of a set, by the stem of the image that each belongs to. */
export type LabelIndex = [masks: Map<string, FoundFile[]>, vessels: Map<string, FoundFile[]>];

export const indexLabels = (masks: FoundFile[], vessels: FoundFile[], maskSuffix: string): LabelIndex => [
  groupByStem(masks, maskSuffix),
  groupByStem(vessels, maskSuffix),
];

function createPairing(stem: string, groups: Map<string, FoundFile[]>[]): Pairing {
  const candidates = groups.map((group) => group.get(stem) ?? []);
  const [image, mask, vessel] = candidates.map((files) => files[0]);
  const { name } = (image ?? mask ?? vessel)!;
  const duplicates = candidates.find((files) => files.length > 1);
  if (duplicates)
    return {
      name,
      problem: `Files differ only in their endings (${duplicates.map((file) => file.name).join(', ')}). Keep one.`,
    };
  if (!image) return { name, problem: 'A mask has no image of the same name.' };
  return mask ? { name, image, mask, vessels: vessel } : { name, problem: 'An image has no mask of the same name.' };
}

export const pairFile = (image: FoundFile, labels: LabelIndex): Pairing =>
  createPairing(getStem(image), [groupByStem([image]), ...labels]);

/**
 * Pairs files by their paths without the extension. Only the vessel mask is optional; any other mismatch is a
 * `problem`.
 */
export function pairFiles(images: FoundFile[], labels: LabelIndex): Pairing[] {
  const groups = [groupByStem(images), ...labels];
  return [...new Set(groups.flatMap((group) => [...group.keys()]))].map((stem) => createPairing(stem, groups));
}
