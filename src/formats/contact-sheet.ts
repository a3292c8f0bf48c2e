import type { OverlayOptions } from 'sharp';
import type { Picture } from './picture.ts';
import { sharp } from './sharp.ts';

/** `text` is rendered for a thumbnail without a `picture`. */
export interface Thumbnail {
  caption: string;
  picture?: Picture;
  text?: string;
}

const [THUMBNAIL_SIZE, GAP, CAPTION_HEIGHT, THUMBNAILS_PER_ROW] = [300, 8, 22, 4];
const [MAX_LINE_LENGTH, MAX_LINE_COUNT] = [40, 19];

const escapeXml = (text: string) =>
  text.replace(/\p{Cc}/gu, ' ').replace(/[<&]/g, (character) => `&#${character.charCodeAt(0)};`);

function renderTextSvg({ caption, text = '' }: Thumbnail): Buffer {
  const lines = (text.match(new RegExp(`.{1,${MAX_LINE_LENGTH}}`, 'gu')) ?? []).slice(0, MAX_LINE_COUNT);
  const renderLine = (y: number, line: string) => `<text x="2" y="${y}">${escapeXml(line)}</text>`;
  return Buffer.from(
    `<svg xmlns="http://www.w3.org/2000/svg" width="${THUMBNAIL_SIZE}" height="${THUMBNAIL_SIZE + CAPTION_HEIGHT}" fill="#ddd" font-family="monospace" font-size="12">` +
      `${renderLine(15, [...caption].slice(-MAX_LINE_LENGTH).join(''))}${lines.map((line, index) => renderLine(CAPTION_HEIGHT + 15 * (index + 1), line)).join('')}</svg>`,
  );
}

/** Renders the thumbnails in a grid and returns the PNG bytes. */
export async function drawContactSheet(thumbnails: Thumbnail[]): Promise<Buffer> {
  const [cellWidth, cellHeight] = [THUMBNAIL_SIZE + GAP, THUMBNAIL_SIZE + CAPTION_HEIGHT + GAP];
  const layers: OverlayOptions[] = [];
  for (const [index, thumbnail] of thumbnails.entries()) {
    const [left, top] = [
      GAP + (index % THUMBNAILS_PER_ROW) * cellWidth,
      GAP + Math.floor(index / THUMBNAILS_PER_ROW) * cellHeight,
    ];
    layers.push({ input: renderTextSvg(thumbnail), left, top });
    if (!thumbnail.picture) continue;
    const { width, height, channels, samples } = thumbnail.picture;
    const raw = { width, height, channels: channels as 1 | 3 };
    const kernel = Math.max(width, height) < THUMBNAIL_SIZE ? 'nearest' : 'lanczos3';
    const input = await sharp(samples, { raw })
      .resize(THUMBNAIL_SIZE, THUMBNAIL_SIZE, { fit: 'inside', kernel })
      .png()
      .toBuffer();
    layers.push({ input, left, top: top + CAPTION_HEIGHT });
  }
  const [width, height] = [
    GAP + cellWidth * Math.min(THUMBNAILS_PER_ROW, thumbnails.length),
    GAP + cellHeight * Math.ceil(thumbnails.length / THUMBNAILS_PER_ROW),
  ];
  return sharp({ create: { width, height, channels: 3, background: '#30343a' } })
    .composite(layers)
    .png()
    .toBuffer();
}
