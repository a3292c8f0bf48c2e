import { measureWholeScan } from '../../choroid/measure/line-values.ts';
import type { Maps } from '../../choroid/measure/maps.ts';
import { measureAcquisition, type Fovea, type MeasuredAcquisition } from '../../choroid/measure/measure-acquisition.ts';
import { getReportedValue, getSdColumn, type Measured } from '../../choroid/measure/measurement.ts';
import { describeWindow, getNiblackWindow } from '../../choroid/measure/niblack-window.ts';
import type { Reason } from '../../choroid/measure/reasons.ts';
import {
  createRecord,
  type AcquisitionRecord,
  type EstimateRecord,
  type MeasurementMethod,
} from '../../choroid/measure/record.ts';
import type { Row } from '../../formats/csv.ts';
import type { MeasuredFrame } from '../acquisition-items.ts';
import { listEstimates } from './estimate-rows.ts';

export const createFailedCells = ({ code, text }: Reason): Row => ({
  status: 'failed',
  reason: text,
  reason_code: code,
});

function createResultCells({ measurements, reasons }: Measured): Row {
  const cells: Row = {};
  for (const [column, measurement] of Object.entries(measurements)) {
    const value = getReportedValue(measurement);
    if (!Number.isFinite(value)) continue;
    cells[column] = value;
    if (Number.isFinite(measurement.sd)) cells[getSdColumn(column)] = measurement.sd;
  }
  return {
    ...cells,
    status: reasons.length > 0 ? 'partial' : 'ok',
    reason: reasons.map(({ text }) => text).join(' '),
    reason_code: [...new Set(reasons.map(({ code }) => code))].join(' '),
  };
}

/** It is `off` if it was off for any of `frames`, and empty if none of them records it. */
function createQualityControlCell(frames: MeasuredFrame[]): Row {
  const states = frames.map(({ profile, failedProfile }) => (profile ?? failedProfile)?.qualityControl);
  return { quality_control: states.includes('off') ? 'off' : states.find(Boolean) };
}

/** Lists the estimates of each frame, and of the values that only the acquisition has. */
function listAcquisitionEstimates(frames: MeasuredFrame[], measured: MeasuredAcquisition): EstimateRecord[] {
  const frameColumns = new Set(measured.frames.flatMap(({ measurements }) => Object.keys(measurements)));
  const failureCode = frames.some(({ profile }) => profile)
    ? undefined
    : frames.find(({ failedProfile }) => failedProfile)?.problem?.code;
  return [
    ...frames.flatMap(({ metadata, problem, failedProfile }, index) => {
      const measurements = {
        ...measured.frames[index]!.measurements,
        ...(failedProfile && measureWholeScan(failedProfile).measurements),
      };
      return listEstimates(measurements, metadata.frame, problem?.code);
    }),
    ...listEstimates(measured.measurements, undefined, failureCode).filter(
      ({ measurement }) => !frameColumns.has(measurement),
    ),
  ];
}

/** For an acquisition in which every frame has failed. */
function estimateFailedAcquisition(frames: MeasuredFrame[], widthUm: number, reviewerFovea?: Fovea) {
  if (!frames.some(({ failedProfile }) => failedProfile?.errors)) return undefined;
  const estimatedFrames = frames.map(({ metadata, failedProfile }) => ({ metadata, profile: failedProfile }));
  return listAcquisitionEstimates(frames, measureAcquisition(estimatedFrames, widthUm, reviewerFovea));
}

/** Measures an acquisition of one or more frames, for a run and for a review alike. Every row includes `description`. */
export function createAcquisitionRows(
  frames: MeasuredFrame[],
  description: Row,
  method: MeasurementMethod,
  reviewerFovea?: Fovea,
): { frames: Row[]; acquisition: Row; record: AcquisitionRecord; maps?: Maps } {
  const acquisitionDescription = {
    ...description,
    first_frame: frames[0]!.metadata.frame,
    frames: frames.length,
    ...createQualityControlCell(frames),
  };
  const describeFrame = (frame: MeasuredFrame) => ({
    ...description,
    frame: frame.metadata.frame,
    ...createQualityControlCell([frame]),
  });
  const record = createRecord(frames, method);
  if (!frames.some(({ profile }) => profile)) {
    return {
      frames: frames.map((frame) => ({ ...describeFrame(frame), ...createFailedCells(frame.problem!) })),
      acquisition: { ...acquisitionDescription, ...createFailedCells(frames[0]!.problem!) },
      record: { ...record, estimates: estimateFailedAcquisition(frames, method.width, reviewerFovea) },
    };
  }

  const measured = measureAcquisition(frames, method.width, reviewerFovea);
  const { fovea, maps } = measured;
  const methodCells = {
    thickness_method: method.thickness,
    width_um: method.width,
    cvi_method: frames.some(({ profile }) => profile?.lumen || profile?.vesselsUnclear) ? 'network' : undefined,
    cvi_niblack_method: describeWindow(getNiblackWindow(record.facts.scale)),
    model: method.model,
  };
  const createFoveaCells = (column?: number) => ({
    fovea_column: column,
    fovea_source: column === undefined ? undefined : fovea?.source,
  });
  return {
    frames: frames.map((frame, index) => {
      const measuredFrame = measured.frames[index]!;
      return {
        ...describeFrame(frame),
        ...(frame.profile
          ? { ...methodCells, ...createFoveaCells(measuredFrame.foveaColumn), ...createResultCells(measuredFrame) }
          : createFailedCells(frame.problem!)),
      };
    }),
    acquisition: {
      ...acquisitionDescription,
      ...methodCells,
      ...createFoveaCells(fovea?.column),
      fovea_frame: fovea && frames[fovea.index]!.metadata.frame,
      ...createResultCells(measured),
    },
    record: {
      ...record,
      hasMaps: maps && { cvi: Boolean(maps.cvi) },
      estimates: listAcquisitionEstimates(frames, measured),
    },
    maps,
  };
}
