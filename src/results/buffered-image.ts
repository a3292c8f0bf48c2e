import { randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import type { Plane, Size } from '../imaging/plane.ts';
import { STAGING_DIRECTORY } from './layout.ts';

/** The most pixel data that one acquisition keeps in memory while it waits for its last frame. */
export const MAX_BUFFERED_BYTES = 16 * 2 ** 20;

/** A frame's source picture between segmenting and measuring: in memory, or in a temporary file of raw pixels. */
export type BufferedImage = Plane | (Size & { spillFile: string });

/** Spills the image if `frameCount` images of its size would exceed MAX_BUFFERED_BYTES. */
export function bufferImage(image: Plane, frameCount: number, outputDirectory: string): BufferedImage {
  const { width, height, pixels } = image;
  if (frameCount === 1 || frameCount * pixels.byteLength <= MAX_BUFFERED_BYTES) return image;
  const spillFile = path.join(outputDirectory, STAGING_DIRECTORY, `${randomUUID()}.pixels`);
  mkdirSync(path.dirname(spillFile), { recursive: true });
  writeFileSync(spillFile, pixels);
  return { width, height, spillFile };
}

export function loadImage(image: BufferedImage): Plane {
  if ('pixels' in image) return image;
  const { buffer, byteOffset, byteLength } = readFileSync(image.spillFile);
  return { width: image.width, height: image.height, pixels: new Uint8Array(buffer, byteOffset, byteLength) };
}

/** Deletes the temporary file, if there is one. */
export function releaseImage(image: BufferedImage): void {
  if ('spillFile' in image) rmSync(image.spillFile, { force: true });
}
