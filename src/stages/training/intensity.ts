import { z } from 'zod';
import { defineMap } from '../../graphs/stage.ts';
import { changeIntensity } from '../../imaging/intensity.ts';
import { scans } from '../ports.ts';

export default defineMap({
  summary: 'Changes gamma, contrast and brightness at random, and adds noise.',
  options: z.strictObject({
    gamma: z.number().min(1).default(1).describe('The maximum exponent, or its inverse.'),
    contrast: z.number().min(1).default(1).describe('The maximum gain, or its inverse.'),
    brightness: z.number().min(0).max(1).default(0).describe('The maximum offset, as a fraction of white.'),
    noise: z.number().min(0).max(1).default(0).describe('The maximum SD of the noise, as a fraction of white.'),
  }),
  example: { gamma: 1.5, noise: 0.05 },
  input: scans,
  output: scans,
  random: true,

  run(scan, { gamma, contrast, brightness, noise }, { random }) {
    const change = {
      gamma: random.logUniform(1 / gamma, gamma),
      gain: random.logUniform(1 / contrast, contrast),
      offset: random.within(brightness),
      noise: random.uniform(0, noise),
    };
    return { ...scan, image: changeIntensity(scan.image, change, random) };
  },
});
