import type { Target } from '../choroid/labels.ts';
import type { ReadMaskOptions } from '../choroid/read-mask.ts';
import type { Scan } from '../choroid/scan.ts';
import type { FrameSource } from '../formats/scans/acquisition.ts';
import type { Rectangle, Size } from '../imaging/plane.ts';
import type { Variety } from '../simulator/scene.ts';

/** The location of a scan's labels. */
export type LabelSource =
  | (ReadMaskOptions & { kind: 'files'; file: string; vessels?: string })
  | (ReadMaskOptions & { kind: 'right-half' })
  | { kind: 'stored-lines' }
  /** The label plane itself, compressed with zlib. */
  | { kind: 'deflated'; bytes: Uint8Array }
  /** Holds the correction itself, because a concurrent review may replace its file during training. */
  | { kind: 'correction'; json: string };

/** The location of a scan. It holds no pixels. */
export type ScanReference = Pick<Scan, 'subject' | 'group' | 'largestInSet' | 'spacingUm'> &
  (
    | { kind: 'file'; frame: FrameSource; labels?: LabelSource; crop?: Rectangle; mayHoldFundus?: boolean }
    | { kind: 'simulated'; size: Size; variety: Variety; address: (string | number)[] }
    /** Loading throws `problem`, so it is reported together with the files that fail to decode. */
    | { kind: 'unusable'; problem: string }
  );

/** An input file. It is not opened if `skipReason` is set. */
export interface ScanFile {
  path: string;
  skipReason?: string;
}

export interface DatasetEntry extends Size {
  key: string;
  reference: ScanReference;
  targets: Target[];
  /** A digest of the pixels and labels. */
  digest: string;
  part: 'train' | 'validation';
}

export type Inspection = Omit<DatasetEntry, 'key' | 'part'> | { problem: string };

/** Labelled scans that have each been loaded once without an error. */
export interface Dataset {
  entries: DatasetEntry[];
}
