import type { Plane } from '../../src/imaging/plane.ts';

export interface ExportedFrame {
  image: Plane;
  /** Start x and y, then end x and y, in millimetres. */
  endpointsMm: number[];
  lines?: number[][];
}

export interface HeidelbergExport {
  frames: ExportedFrame[];
  /** Micrometres for each pixel: lateral, then axial. */
  scale: [number, number];
  eye: 'OD' | 'OS';
  pattern?: number;
}

export function encodeVol({ frames, scale, eye, pattern = 0 }: HeidelbergExport): Buffer {
  const { width, height } = frames[0]!.image;
  const header = Buffer.alloc(2048 + 16);
  header.write('HSF-OCT-103');
  const headerBytes = 256 + 8 * width;
  for (const [offset, value] of [
    [12, width],
    [16, frames.length],
    [20, height],
    [48, 4],
    [52, 4],
    [96, pattern],
    [100, headerBytes],
  ])
    header.writeInt32LE(value!, offset);
  header.writeDoubleLE(scale[0] / 1000, 24);
  header.writeDoubleLE(scale[1] / 1000, 40);
  header.write(eye, 84);
  header.writeBigUInt64LE(BigInt(Date.UTC(2024, 2, 5, 9, 30, 15) - Date.UTC(1601, 0)) * 10_000n, 88);
  header.write('CANARY-PATIENT', 140);

  const parts = frames.flatMap(({ image, endpointsMm, lines = [] }) => {
    const frameHeader = Buffer.alloc(headerBytes);
    frameHeader.write('HSF-BS-103');
    for (const [offset, value] of [
      [12, headerBytes],
      [48, lines.length],
      [52, 256],
    ])
      frameHeader.writeInt32LE(value!, offset);
    endpointsMm.forEach((value, index) => frameHeader.writeDoubleLE(value, 16 + 8 * index));
    lines.flat().forEach((row, index) => frameHeader.writeFloatLE(Number.isNaN(row) ? 3.4e38 : row, 256 + 4 * index));
    return [frameHeader, Buffer.from(Float32Array.from(image.pixels, (value) => (value / 255) ** 4).buffer)];
  });
  return Buffer.concat([header, ...parts]);
}

const encodeElements = (fields: Record<string, unknown>) =>
  Object.entries(fields)
    .map(([name, value]) => `<${name}>${value}</${name}>`)
    .join('\r\n');

/** The caller must write frame n as `<n>.tif` in the XML file's directory. */
export function encodeXml({ frames, scale, eye }: HeidelbergExport): string {
  const images = frames.map(({ image, endpointsMm: [x1, y1, x2, y2] }, index) => {
    const [Start, End] = [
      encodeElements({ Coord: encodeElements({ X: x1, Y: y1 }) }),
      encodeElements({ Coord: encodeElements({ X: x2, Y: y2 }) }),
    ];
    const context = encodeElements({
      Width: image.width,
      Height: image.height,
      ScaleX: scale[0] / 1000,
      ScaleY: scale[1] / 1000,
      Start,
      End,
    });
    const ImageData = encodeElements({ ExamURL: `file:///C:\\CANARY-PATIENT\\${index}.tif` });
    return encodeElements({
      Image: encodeElements({
        ImageType: encodeElements({ Type: 'OCT' }),
        OphthalmicAcquisitionContext: context,
        ImageData,
      }),
    });
  });
  const Series = encodeElements({ Laterality: eye === 'OD' ? 'R' : 'L' }) + images.join('');
  return encodeElements({
    HEDX: encodeElements({
      BODY: encodeElements({
        Patient: encodeElements({ LastName: 'CANARY-PATIENT', Study: encodeElements({ Series }) }),
      }),
    }),
  });
}
