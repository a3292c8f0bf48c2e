import type { Picture } from '../../formats/picture.ts';
import { clamp } from '../../imaging/plane.ts';
import { ETDRS_RADII_UM } from './etdrs.ts';
import { MAP_PIXEL_UM, type Maps } from './maps.ts';

/** Five stops of the viridis colour map. */
const COLOUR_STOPS = [
  [68, 1, 84],
  [59, 82, 139],
  [33, 145, 140],
  [94, 201, 98],
  [253, 231, 37],
] as const;
const BACKGROUND_GREY = 40;
const LEGEND_HEIGHT = 64;
const MIN_PICTURE_WIDTH = 240;

export interface MapStyle {
  title: string;
  range: readonly [number, number];
}

function renderGridAndLegend(
  { width, height, fovea, oriented }: Maps,
  canvasWidth: number,
  { title, range }: MapStyle,
): string {
  const [x, y] = fovea ?? [NaN, NaN];
  const radii = ETDRS_RADII_UM.map((radius) => radius / MAP_PIXEL_UM);
  const [near, far] = [radii[0]! * Math.SQRT1_2, radii[2]! * Math.SQRT1_2];
  const circles = radii.map((radius) => `<circle cx="${x}" cy="${y}" r="${radius}"/>`);
  const spokes = [-1, 1].flatMap((dx) =>
    [-1, 1].map((dy) => `<path d="M${x + dx * near} ${y + dy * near}L${x + dx * far} ${y + dy * far}"/>`),
  );
  const grid = fovea ? [...circles, ...(oriented ? spokes : [])] : [];
  const colours = COLOUR_STOPS.map(
    (colour, index) => `<stop offset="${index / (COLOUR_STOPS.length - 1)}" stop-color="rgb(${colour})"/>`,
  );
  const renderLabel = (left: number, anchor: string, text: string | number) =>
    `<text x="${left}" y="${height + 48}" text-anchor="${anchor}">${text}</text>`;
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${canvasWidth}" height="${height + LEGEND_HEIGHT}">
    <svg width="${width}" height="${height}" fill="none" stroke="white">${grid.join('')}</svg>
    <linearGradient id="key">${colours.join('')}</linearGradient>
    <rect x="12" y="${height + 14}" width="${canvasWidth - 24}" height="14" fill="url(#key)"/>
    <g fill="white" font-family="sans-serif" font-size="13">
      ${renderLabel(12, 'start', range[0])}${renderLabel(canvasWidth / 2, 'middle', title)}${renderLabel(canvasWidth - 12, 'end', range[1])}
    </g></svg>`;
}

/** Returns the colour-mapped picture, and an SVG overlay with the ETDRS grid and the legend. */
export function drawMapPicture(maps: Maps, values: Float32Array, style: MapStyle): { picture: Picture; svg: string } {
  const [width, height] = [Math.max(MIN_PICTURE_WIDTH, maps.width), maps.height + LEGEND_HEIGHT];
  const samples = new Uint8Array(width * height * 3).fill(BACKGROUND_GREY);
  const [low, high] = style.range;
  values.forEach((value, pixelIndex) => {
    if (!Number.isFinite(value)) return;
    const position = clamp((value - low) / (high - low), 0, 1) * (COLOUR_STOPS.length - 1);
    const [from, to] = [COLOUR_STOPS[Math.floor(position)]!, COLOUR_STOPS[Math.ceil(position)]!];
    const pixel = 3 * (Math.floor(pixelIndex / maps.width) * width + (pixelIndex % maps.width));
    for (let channel = 0; channel < 3; channel++)
      samples[pixel + channel] = from[channel]! + (to[channel]! - from[channel]!) * (position % 1);
  });
  return { picture: { width, height, channels: 3, samples }, svg: renderGridAndLegend(maps, width, style) };
}
