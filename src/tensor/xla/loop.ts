import { lowerProgram, type Lowering, type LoweringRule } from '../lowering.ts';
import { formatIntegerArray, formatType, type ModuleWriter, type Value } from './module-writer.ts';

/** Lowers `scan` to a `while` whose state is the iteration counter, the carried value, and the stacked outputs. */
export const createScanRule =
  (module: ModuleWriter, createLowering: () => Lowering<Value>): LoweringRule<Value, 'scan'> =>
  (operands, { body, sequences, reverse }, shape) => {
    const length = shape[0]!;
    const [zero, one, end] = [0, 1, length].map((count) => module.emitUnsigned(count)) as [Value, Value, Value];
    const initialValues = [
      zero,
      module.broadcast(module.emitScalar(0), shape.slice(1)),
      module.broadcast(module.emitScalar(0), shape),
    ];
    const loop = module.nextName;
    const carried = initialValues.map((start, index) => ({ ...start, name: `${loop}_${index}` }));
    const [iteration, value, outputs] = carried as [Value, Value, Value];
    const types = carried.map(formatType).join(', ');

    module.lines.push(
      `${loop}:3 = stablehlo.while(${carried.map(({ name }, index) => `${name} = ${initialValues[index]!.name}`).join(', ')}) : ${types} cond {`,
    );
    const hasNextIteration = module.emitOp(
      'compare',
      [iteration, end],
      [],
      '{comparison_direction = #stablehlo<comparison_direction LT>}',
      'i1',
    );
    module.lines.push(`stablehlo.return ${hasNextIteration.name} : tensor<i1> } do {`);

    const nextIteration = module.emitOp('add', [iteration, one], [], '', 'ui32');
    const sequenceIndex = reverse ? module.emitOp('subtract', [end, nextIteration], [], '', 'ui32') : iteration;
    const getStartIndices = (array: Value) => array.shape.map((_, axis) => (axis === 0 ? sequenceIndex : zero));
    const elements = operands.slice(0, sequences).map((sequence) => {
      const size = sequence.shape.with(0, 1);
      const slice = module.emitOp(
        'dynamic_slice',
        [sequence, ...getStartIndices(sequence)],
        size,
        `{slice_sizes = ${formatIntegerArray(size)}}`,
      );
      return module.reshape(slice, size.slice(1));
    });
    const next = lowerProgram('xla', createLowering(), body, [value, ...elements, ...operands.slice(sequences)])
      .results[0]!;
    const nextOutputs = module.emitOp(
      'dynamic_update_slice',
      [outputs, module.reshape(next, shape.with(0, 1)), ...getStartIndices(outputs)],
      shape,
    );
    module.lines.push(`stablehlo.return ${nextIteration.name}, ${next.name}, ${nextOutputs.name} : ${types} }`);
    return { ...outputs, name: `${loop}#2` };
  };
