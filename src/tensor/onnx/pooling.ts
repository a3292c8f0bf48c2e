import type { Lowering } from '../lowering.ts';
import { asImageShape, countElements, isTiledPooling, type PoolGeometry, type Shape } from '../program.ts';
import type { GraphWriter } from './graph-writer.ts';
import { convertLayout, permuteToLayout, type Value } from './layout.ts';

type Rules = Pick<Lowering<Value>, 'maxPool' | 'maxPoolGradient' | 'meanPool' | 'meanPoolGradient' | 'upsample'>;

export function createPoolingRules(graph: GraphWriter): Rules {
  const toPlanar = (value: Value) => convertLayout(graph, value, true);
  const createPlanarValue = (name: string, shape: Shape): Value => ({ name, shape, planar: true });
  const addPooling = (opType: string, x: string, { size, strides }: PoolGeometry) =>
    graph.addOp(opType, [x], { kernel_shape: size, strides });
  const addEqualityMask = (a: string, b: string) => graph.cast(graph.addOp('Equal', [a, b]), 'float32');

  const upsample = (x: string, factor: number) =>
    graph.addOp('Resize', [x, '', graph.addFloats(Float32Array.of(1, 1, factor, factor), [4])], {
      mode: 'nearest',
      coordinate_transformation_mode: 'asymmetric',
      nearest_mode: 'floor',
    });

  /** Reshapes to single-channel images, so that one small filter applies to every channel. */
  function splitChannels(value: Value): string {
    const [batch, height, width, channels] = asImageShape(value.shape);
    return graph.reshape(toPlanar(value), [batch * channels, 1, height, width]);
  }

  const scatterWindows = (windows: string, filter: string, { strides }: PoolGeometry, shape: Shape) =>
    createPlanarValue(
      graph.reshape(graph.addOp('ConvTranspose', [windows, filter], { strides }), permuteToLayout(shape, true)),
      shape,
    );

  return {
    upsample: ([x], { factor }, shape) => createPlanarValue(upsample(toPlanar(x), factor), shape),
    maxPool: ([x], geometry, shape) => createPlanarValue(addPooling('MaxPool', toPlanar(x), geometry), shape),
    meanPool: ([x], geometry, shape) => createPlanarValue(addPooling('AveragePool', toPlanar(x), geometry), shape),

    meanPoolGradient([dy], geometry, shape) {
      const area = countElements(geometry.size);
      return scatterWindows(
        splitChannels(dy),
        graph.addFloats(new Float32Array(area).fill(1 / area), [1, 1, ...geometry.size]),
        geometry,
        shape,
      );
    },

    // Comparing is exact here, since ONNX Runtime never recomputes a value, and is several times faster than MaxUnpool.
    maxPoolGradient([dy, x, pooled], geometry, shape) {
      const area = countElements(geometry.size);
      if (isTiledPooling(geometry)) {
        const [side] = geometry.size;
        const maxMask = addEqualityMask(toPlanar(x), upsample(toPlanar(pooled), side));
        const tieCounts = graph.addOp('Mul', [
          addPooling('AveragePool', maxMask, geometry),
          graph.addFloats(Float32Array.of(area), []),
        ]);
        return createPlanarValue(
          graph.addOp('Mul', [maxMask, upsample(graph.addOp('Div', [toPlanar(dy), tieCounts]), side)]),
          shape,
        );
      }
      // Windows overlap, so each position in a window gets its own channel.
      const identity = Float32Array.from({ length: area * area }, (_, index) => Number(index % (area + 1) === 0));
      const positionFilter = graph.addFloats(identity, [area, 1, ...geometry.size]);
      const candidates = graph.addOp('Conv', [splitChannels(x), positionFilter], { strides: geometry.strides });
      const maxMask = addEqualityMask(candidates, graph.addOp('ReduceMax', [candidates, graph.addIntegers([1])]));
      const gradientPerMaximum = graph.addOp('Div', [
        splitChannels(dy),
        graph.addOp('ReduceSum', [maxMask, graph.addIntegers([1])]),
      ]);
      return scatterWindows(graph.addOp('Mul', [maxMask, gradientPerMaximum]), positionFilter, geometry, shape);
    },
  };
}
