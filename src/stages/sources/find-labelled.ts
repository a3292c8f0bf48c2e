import { existsSync } from 'node:fs';
import path from 'node:path';
import { z } from 'zod';
import { legendSchema } from '../../choroid/mask-legend.ts';
import { getErrorMessage, SkippedInputError } from '../../util/errors.ts';
import { getRelativeName, type FoundFile } from '../../formats/find-files.ts';
import { isPlausibleScale } from '../../formats/scale.ts';
import { openScanFile } from '../../formats/scans/open-scan-file.ts';
import { defineSource, type Item, type SetupContext } from '../../graphs/stage.ts';
import { ResultsReader } from '../../results/results-reader.ts';
import type { ScanReference } from '../../datasets/scan-reference.ts';
import { references } from '../ports.ts';
import { findCommonDirectory, pathsOption, resolveInputs } from '../../datasets/input-paths.ts';
import {
  findFilesInSubdirectory,
  findLabelFiles,
  layoutOptions,
  createMissingDirectoryError,
} from '../../datasets/label-directories.ts';
import { listReviewedScans } from '../../results/corrections/reviewed-scans.ts';
import { extractMatch, patternOption } from '../../datasets/subjects.ts';
import { indexLabels, pairFiles, removeExtension } from '../../datasets/pair-files.ts';
import { manifestOption, registerManifest } from '../../datasets/register-manifest.ts';

const options = z.strictObject({
  paths: pathsOption.describe(
    'Directories that each hold a directory of images and a directory of masks, or reviewed results.',
  ),
  images: z.string().default('images').describe('The name of the directory of images.'),
  ...layoutOptions,
  sideBySide: z
    .boolean()
    .default(false)
    .describe('Each picture in the directories is a scan with its mask to the right of it.'),
  manifest: manifestOption,
  legend: legendSchema.prefault({}).describe('The grey values or colours of each role in the masks.'),
  emptyColumns: z
    .enum(['no-choroid', 'unknown'])
    .default('no-choroid')
    .describe('What a column without labelled choroid means.'),
  subject: patternOption
    .default('^.[^/_]*')
    .describe("A regular expression whose match in an image's path, or its first group, names the subject."),
});
type Options = z.output<typeof options>;

/** `name` is the path that the subject is read from. */
type LabelledScan = { name: string; suffix?: string; reference: ScanReference };

const createPictureSource = (file: string) => ({ format: 'picture', file }) as const;

/** Lists the frames of Heidelberg files, with their stored ILM and BM as labels. */
async function listFramesWithStoredLines(files: FoundFile[]): Promise<LabelledScan[]> {
  const found: LabelledScan[] = [];
  for (const { path: file, name } of files) {
    try {
      let frameIndex = 0;
      for (const { frames, scale } of await openScanFile(file)) {
        const spacingUm = scale && isPlausibleScale(scale) ? scale : undefined;
        for await (const frame of frames)
          found.push({
            name,
            suffix: `#${frameIndex++}`,
            reference: { kind: 'file', frame, labels: { kind: 'stored-lines' }, spacingUm },
          });
      }
    } catch (error) {
      if (!(error instanceof SkippedInputError))
        found.push({ name, reference: { kind: 'unusable', problem: getErrorMessage(error) } });
    }
  }
  return found;
}

async function findLabelledScans(input: string, settings: Options, context: SetupContext): Promise<LabelledScan[]> {
  if (ResultsReader.hasResults(input) && !existsSync(path.join(input, settings.images)))
    return listReviewedScans(input, context);
  const maskOptions = { legend: settings.legend, emptyColumns: settings.emptyColumns };
  const images = await findFilesInSubdirectory(input, settings.sideBySide ? '.' : settings.images, context);
  if (settings.sideBySide) {
    return images.map(({ name, path: file }) => ({
      name,
      reference: { kind: 'file', frame: createPictureSource(file), labels: { kind: 'right-half', ...maskOptions } },
    }));
  }
  if (images.length === 0)
    return listFramesWithStoredLines(await findFilesInSubdirectory(input, '.', context, /\.(vol|xml)$/i));
  const { masks, vessels } = await findLabelFiles(input, settings, context);
  return pairFiles(images, indexLabels(masks, vessels, settings.maskSuffix)).map(
    ({ name, ...pairing }): LabelledScan => {
      if ('problem' in pairing) return { name, reference: { kind: 'unusable', problem: pairing.problem } };
      const labels = {
        kind: 'files',
        file: pairing.mask.path,
        vessels: pairing.vessels?.path,
        ...maskOptions,
      } as const;
      return { name, reference: { kind: 'file', frame: createPictureSource(pairing.image.path), labels } };
    },
  );
}

export default defineSource({
  summary:
    'Lists labelled scans: images with their masks or boundary tables, Heidelberg files with their stored lines, or reviewed results.',
  options,
  example: { paths: ['labelled'], legend: { choroid: '230' } },
  output: references,

  async prepare(settings, context) {
    const inputs = resolveInputs(settings.paths, context);
    const root = findCommonDirectory(inputs);
    const scans: (LabelledScan & { source: string })[] = [];
    for (const input of inputs) {
      const found = await findLabelledScans(input, settings, context);
      if (found.length === 0) throw createMissingDirectoryError(input, settings.images);
      for (const scan of found) scans.push({ ...scan, source: getRelativeName(root, path.join(input, scan.name)) });
    }
    const manifest = await registerManifest(
      settings.manifest,
      [...new Set(scans.map(({ source }) => source))],
      context,
    );
    return scans.map(({ name, source, suffix = '', reference }): Item<ScanReference> => {
      const {
        subject = reference.subject ?? extractMatch(removeExtension(name), settings.subject),
        group = reference.group,
        scale: spacingUm = reference.spacingUm,
      } = manifest.get(source) ?? {};
      const problem = `The subject pattern ${settings.subject} does not match the name.`;
      return {
        key: source + suffix,
        epoch: 0,
        value: subject === undefined ? { kind: 'unusable', problem } : { ...reference, subject, group, spacingUm },
      };
    });
  },

  run(items, { report }) {
    report({ kind: 'total', total: items.length });
    return items;
  },
});
