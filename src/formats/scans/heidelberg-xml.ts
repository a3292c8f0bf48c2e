// Heidelberg's XML export. Only the elements in the schema below are kept, and no message quotes the file.
import { readFile } from 'node:fs/promises';
import path from 'node:path';
import { XMLParser, XMLValidator } from 'fast-xml-parser';
import { z } from 'zod';
import {
  createLinePath,
  parseEye,
  decodeStoredLine,
  type Acquisition,
  type FramePosition,
  type FrameSource,
} from './acquisition.ts';
import { checkSize } from './limits.ts';

const MAX_FILE_MEGABYTES = 128;
const LINE_NAMES = new Map([
  ['ILM', 'ilm'],
  ['BM', 'bm'],
  ['CHO', 'csi'],
]);

const coerceToArray = <Item extends z.ZodType>(item: Item) =>
  z.preprocess((value) => (value ? [value].flat() : []), z.array(item));
const allowInvalid = <Value extends z.ZodType>(schema: Value) => schema.optional().catch(undefined);
const numberSchema = z.string().transform((text) => Number(text.replace(',', '.') || NaN));
const pointSchema = allowInvalid(
  z.object({ Coord: z.object({ X: numberSchema, Y: numberSchema }) }).transform(({ Coord }) => [Coord.X, Coord.Y]),
);

const imageSchema = z.object({
  ImageType: z.object({ Type: z.string() }),
  Laterality: allowInvalid(z.string()),
  AcquisitionTime: allowInvalid(
    z.object({ Time: z.object({ Hour: numberSchema, Minute: numberSchema, Second: numberSchema }) }),
  ),
  OphthalmicAcquisitionContext: allowInvalid(
    z.object({
      Width: numberSchema,
      Height: numberSchema,
      ScaleX: allowInvalid(numberSchema),
      ScaleY: allowInvalid(numberSchema),
      Start: pointSchema,
      End: pointSchema,
      Center: pointSchema,
    }),
  ),
  ImageData: z.object({ ExamURL: z.string() }),
  Segmentation: allowInvalid(z.object({ SegLine: coerceToArray(z.object({ Name: z.string(), Array: z.string() })) })),
});
const seriesSchema = z.object({
  Type: allowInvalid(z.string()),
  Laterality: allowInvalid(z.string()),
  Image: coerceToArray(imageSchema),
});
const studySchema = z.object({
  StudyDate: allowInvalid(z.object({ Date: z.object({ Year: numberSchema, Month: numberSchema, Day: numberSchema }) })),
  Series: coerceToArray(seriesSchema),
});
const exportSchema = z.object({
  HEDX: z.object({ BODY: z.object({ Patient: coerceToArray(z.object({ Study: coerceToArray(studySchema) })) }) }),
});

type Image = z.output<typeof imageSchema>;

/** ExamURL is a Windows path on the exporting machine. The image is in the XML file's directory. */
const getImagePath = (file: string, { ImageData }: Image) =>
  path.join(path.dirname(file), ImageData.ExamURL.split(/[\\/]/).at(-1)!);

async function readStudies(file: string, fileBytes: number) {
  if (fileBytes > MAX_FILE_MEGABYTES * 2 ** 20)
    throw new Error(`the file has ${fileBytes} bytes; the limit is ${MAX_FILE_MEGABYTES} MB`);
  const text = new TextDecoder().decode(await readFile(file));
  if (XMLValidator.validate(text) !== true) throw new Error('the XML is truncated or malformed');
  const parsed = exportSchema.safeParse(new XMLParser({ parseTagValue: false, processEntities: false }).parse(text));
  if (!parsed.success) throw new Error(`the XML lacks ${parsed.error.issues[0]!.path.join('/')}`);
  return parsed.data.HEDX.BODY.Patient.flatMap((patient) => patient.Study);
}

/** Paths of all images in the export, including fundus images. */
export async function listExportImages(file: string, fileBytes: number): Promise<string[]> {
  const studies = await readStudies(file, fileBytes);
  return studies.flatMap((study) =>
    study.Series.flatMap((series) => series.Image.map((image) => getImagePath(file, image))),
  );
}

function describeFrame(file: string, image: Image, seriesType = ''): { position: FramePosition; frame: FrameSource } {
  const { Width = NaN, Height = NaN, ScaleX = NaN, Start, End, Center } = image.OphthalmicAcquisitionContext ?? {};
  checkSize(Width, Height);
  const lines = (image.Segmentation?.SegLine ?? []).flatMap(({ Name, Array: rows }) => {
    const line = LINE_NAMES.has(Name) ? decodeStoredLine(rows.split(/\s+/).map(Number), Height) : undefined;
    return line?.length === Width ? [[LINE_NAMES.get(Name), line]] : [];
  });
  const course =
    Center || /circle/i.test(seriesType)
      ? { kind: 'circle' as const }
      : Start && End && createLinePath([...Start, ...End], ScaleX);
  return {
    position: { course },
    frame: {
      format: 'picture',
      file: getImagePath(file, image),
      size: { width: Width, height: Height },
      lines: Object.fromEntries(lines),
    },
  };
}

function formatAcquisitionTime(
  { StudyDate }: z.output<typeof studySchema>,
  { AcquisitionTime }: Image,
): string | undefined {
  if (!StudyDate || !AcquisitionTime) return undefined;
  const [{ Year, Month, Day }, { Hour, Minute, Second }] = [StudyDate.Date, AcquisitionTime.Time];
  return new Date(Date.UTC(Year, Month - 1, Day, Hour, Minute, Second)).toJSON()?.slice(0, 19);
}

export async function openHeidelbergXml(file: string, fileBytes: number): Promise<Acquisition[]> {
  const acquisitions = (await readStudies(file, fileBytes)).flatMap((study) =>
    study.Series.flatMap((series): Acquisition[] => {
      const scans = series.Image.filter(({ ImageType }) => ImageType.Type === 'OCT');
      const [first] = scans;
      if (!first) return [];
      checkSize(1, 1, scans.length);
      const { ScaleX, ScaleY } = first.OphthalmicAcquisitionContext ?? {};
      const descriptions = scans.map((image) => describeFrame(file, image, series.Type));
      const acquisition = {
        eye: parseEye(series.Laterality ?? first.Laterality),
        scale: ScaleX === undefined || ScaleY === undefined ? undefined : { x: 1000 * ScaleX, y: 1000 * ScaleY },
        acquiredAt: formatAcquisitionTime(study, first),
      };
      const hasSameScale = ({ OphthalmicAcquisitionContext: context }: Image) =>
        context?.ScaleX === ScaleX && context?.ScaleY === ScaleY;
      // Circle scans of different diameters have different scales, so each becomes a separate acquisition.
      if (!scans.every(hasSameScale)) {
        return descriptions.map(({ position, frame }, index) => {
          const { ScaleX: x = NaN, ScaleY: y = NaN } = scans[index]!.OphthalmicAcquisitionContext!;
          return { ...acquisition, scale: { x: 1000 * x, y: 1000 * y }, framePositions: [position], frames: [frame] };
        });
      }
      return [
        {
          ...acquisition,
          framePositions: descriptions.map(({ position }) => position),
          frames: descriptions.map(({ frame }) => frame),
        },
      ];
    }),
  );
  if (acquisitions.length === 0) throw new Error('the export has no OCT images');
  return acquisitions;
}
