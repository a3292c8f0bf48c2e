import { expect, test } from 'vitest';
import { sampleAnatomy } from '../../src/simulator/anatomy.ts';
import { addFibrovascularDetachment, addSerousDetachment } from '../../src/simulator/detachments.ts';
import { sampleFrame } from '../../src/simulator/frame.ts';
import { SmoothNoise } from '../../src/simulator/noise.ts';
import { SceneRandom } from '../../src/simulator/scene.ts';
import { Random } from '../../src/util/random.ts';

const WIDTH = 200;

test.each([
  ['serous', addSerousDetachment],
  ['fibrovascular', addFibrovascularDetachment],
])('a %s detachment raises the RPE, leaves BM flat and often makes it faint', (_, addDetachment) => {
  const frame = sampleFrame({ width: WIDTH, height: 496 }, new SceneRandom(new Random(0), 'frame', 'plain'));
  const lesions = Array.from({ length: 40 }, (_value, seed) => {
    const random = new SceneRandom(new Random(seed), 'lesion', 'varied');
    const anatomy = sampleAnatomy(frame, undefined, false, random);
    addDetachment(anatomy, 0, random, new SmoothNoise(random));
    expect(anatomy.bm).toEqual(new Float32Array(WIDTH));
    const { deposit, cleft, bruch } = anatomy.layers;
    const centre = WIDTH / 2;
    return {
      heightUm: deposit.thickness[centre]! + cleft.thickness[centre]!,
      bruchContrastDb: bruch.level[centre]! - deposit.level[centre]!,
    };
  });
  expect(Math.max(...lesions.map(({ heightUm }) => heightUm))).toBeGreaterThan(250);
  expect(lesions.filter(({ bruchContrastDb }) => bruchContrastDb < 2).length).toBeGreaterThan(5);
  expect(lesions.filter(({ bruchContrastDb }) => bruchContrastDb > 4).length).toBeGreaterThan(5);
});
