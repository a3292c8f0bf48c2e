import { lowerProgram } from '../lowering.ts';
import type { HostTensor, Program } from '../program.ts';
import { createXlaLowering } from './lowering.ts';
import { ModuleWriter, formatType, type Value } from './module-writer.ts';

const ELEMENT_TYPES = { float32: 'f32', uint8: 'ui8' } as const;

/** Prints a program as a StableHLO module from (state, feeds) to (updates, results). Updated state is donated. */
export function toStableHlo(program: Program, precision: 'bf16' | 'f32'): string {
  const module = new ModuleWriter();
  const tensors = [...program.state.map((shape): HostTensor => ({ shape, type: 'float32' })), ...program.feeds];
  const parameters = tensors.map(({ shape, type }, i): Value => ({
    name: `%arg${i}`,
    shape,
    type: ELEMENT_TYPES[type],
  }));
  const widened = parameters.map((parameter) => module.convert(parameter, 'f32'));
  const { updates, results } = lowerProgram('xla', createXlaLowering(module, precision), program, widened);
  const outputs = [
    ...updates,
    ...results.map((value, i) => module.convert(value, ELEMENT_TYPES[program.results[i]!.type])),
  ];

  const declarations = parameters.map((parameter, index) => {
    const donation = index < updates.length ? ` {tf.aliasing_output = ${index} : i32}` : '';
    return `${parameter.name}: ${formatType(parameter)}${donation}`;
  });
  const outputTypes = outputs.map(formatType).join(', ');
  return [
    'module @program {',
    `func.func public @main(${declarations.join(', ')}) -> (${outputTypes}) {`,
    ...module.lines,
    `return ${outputs.map(({ name }) => name).join(', ')} : ${outputTypes}`,
    '}',
    '}',
  ].join('\n');
}
