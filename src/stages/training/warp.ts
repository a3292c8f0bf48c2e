import { z } from 'zod';
import { defineMap } from '../../graphs/stage.ts';
import { createMesh, createElasticField } from '../../imaging/mesh.ts';
import { cropPlane, cropPlaneMirrored } from '../../imaging/plane.ts';
import { warpImage } from '../../imaging/warp.ts';
import { crops, scans } from '../ports.ts';

export default defineMap({
  summary: 'Extracts a crop with a random flip, rotation, shear, zoom and elastic distortion, in one resampling pass.',
  options: z.strictObject({
    flip: z.number().min(0).max(1).default(0).describe('The probability of a left-right flip.'),
    rotation: z.number().min(0).max(180).default(0).describe('The maximum rotation, in degrees.'),
    shear: z.number().min(0).max(4).default(0).describe('The maximum vertical shear, in rows for each column.'),
    zoom: z.number().min(1).max(8).default(1).describe('The maximum factor of magnification or reduction.'),
    stretch: z.number().min(1).max(8).default(1).describe('The maximum additional factor for the width alone.'),
    elastic: z.number().min(0).max(256).default(0).describe('The maximum elastic displacement, in pixels.'),
    elasticSpacing: z.int().min(16).default(64).describe('Pixels between independent displacements.'),
  }),
  example: { flip: 0.5, rotation: 8 },
  input: crops,
  output: scans,
  random: true,

  run({ scan, rectangle }, options, { random }) {
    const { flip, rotation, shear, stretch, elastic } = options;
    if (rotation + shear + elastic === 0 && options.zoom * stretch === 1) {
      const extractPlane = random.chance(flip) ? cropPlaneMirrored : cropPlane;
      return {
        ...scan,
        image: extractPlane(scan.image, rectangle),
        labels: scan.labels && extractPlane(scan.labels, rectangle),
      };
    }
    const zoom = random.logUniform(1 / options.zoom, options.zoom);
    const distortion = {
      flip: random.chance(flip),
      rotation: (random.within(rotation) * Math.PI) / 180,
      shear: random.within(shear),
      zoomX: zoom * random.logUniform(1 / stretch, stretch),
      zoomY: zoom,
      displace: elastic > 0 ? createElasticField(rectangle, elastic, options.elasticSpacing, random) : undefined,
    };
    const spacingUm = scan.spacingUm && { x: scan.spacingUm.x / distortion.zoomX, y: scan.spacingUm.y / zoom };
    return { ...scan, ...warpImage(scan.image, scan.labels, createMesh(rectangle, distortion)), spacingUm };
  },
});
