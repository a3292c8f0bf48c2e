import type { BoundaryName, Edit, Stroke } from '../../choroid/correction.ts';

export const BOUNDARY_BUTTONS = {
  ilm: { label: 'ILM', key: '1' },
  bm: { label: 'BM', key: '2' },
  csi: { label: 'CSI', key: '3' },
} as const;

export const TOOLS = {
  pan: { label: 'Pan', key: 'h', hint: 'Drag to move the scan.' },
  line: { label: 'Draw', key: 'd', hint: 'Drag along the true course of the line.' },
  absent: { label: 'Absent', key: 'x', hint: 'Drag across a stretch where the line does not exist, as at the disc.' },
  unclear: { label: 'Unclear', key: 'u', hint: 'Drag across a stretch where the line cannot be seen.' },
  fovea: { label: 'Fovea', key: 'f', hint: 'Click the centre of the fovea.' },
  vessel: { label: 'Vessel', key: 'v', hint: 'Paint lumens. Hatched choroid is not marked yet.' },
  stroma: { label: 'Stroma', key: 's', hint: 'Paint over what is no vessel.' },
} as const;

export interface EditorSettings {
  tool: keyof typeof TOOLS;
  boundary: BoundaryName;
  /** The brush radius, in scan pixels. */
  radius: number;
  brightness: number;
  contrast: number;
  showLines: boolean;
  showVessels: boolean;
  showAutomatic: boolean;
}

export const LAYERS = {
  showLines: { label: 'Lines', key: 'l' },
  showVessels: { label: 'Vessels', key: 'k' },
  showAutomatic: { label: 'Automatic', key: 'o' },
} as const;

export const DEFAULT_SETTINGS: EditorSettings = {
  tool: 'line',
  boundary: 'csi',
  radius: 4,
  brightness: 1,
  contrast: 1,
  showLines: true,
  showVessels: true,
  showAutomatic: true,
};

export const isBrush = (tool: EditorSettings['tool']) => tool === 'vessel' || tool === 'stroma';

/**
 * Returns undefined for a stroke outside the scan, and for a click without horizontal movement with a boundary tool.
 */
export function createEdit(
  { tool, boundary, radius }: EditorSettings,
  points: Stroke,
  width: number,
): Edit | undefined {
  const isInside = ([x]: Stroke[number]) => x >= 0 && x < width;
  const lastPoint = points.at(-1)!;
  if (tool === 'fovea')
    return isInside(lastPoint) ? { kind: tool, column: Math.floor(lastPoint[0]), time: Date.now() } : undefined;
  if (tool === 'pan' || !points.some(isInside)) return undefined;
  if (isBrush(tool)) return { kind: tool, radius, points };
  return points.some(([x]) => Math.abs(x - lastPoint[0]) >= 1) ? { kind: tool, boundary, points } : undefined;
}
