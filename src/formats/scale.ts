/** Micrometres for each pixel: `x` lateral and `y` axial. */
export interface Scale {
  x: number;
  y: number;
}

/**
 * These ranges include every retinal OCT device, and exclude values in millimetres, a default of 1 mm and most swapped
 * axes.
 */
const PLAUSIBLE_RANGES_UM = { x: [1, 60], y: [0.5, 10] } as const;

export const isPlausibleScale = (scale: Scale): boolean =>
  (['x', 'y'] as const).every(
    (axis) => scale[axis] >= PLAUSIBLE_RANGES_UM[axis][0] && scale[axis] <= PLAUSIBLE_RANGES_UM[axis][1],
  );

export const describeImplausibleScale = ({ x, y }: Scale): string =>
  `${Number(x.toPrecision(4))} x ${Number(y.toPrecision(4))} is not a plausible scale: expected ${PLAUSIBLE_RANGES_UM.x.join(' to ')} um lateral, then ${PLAUSIBLE_RANGES_UM.y.join(' to ')} um axial`;
