import { RunError } from '../../util/errors.ts';
import type { ProgramBuilder, RecordedValue } from './program-builder.ts';

/** Records one TensorFlow.js kernel. Operands come in the order in which the op passes them. */
export type Kernel<Attributes = never> = (
  builder: ProgramBuilder,
  operands: [RecordedValue, RecordedValue, RecordedValue, ...RecordedValue[]],
  attributes: Attributes,
) => RecordedValue | RecordedValue[];

export const createUntraceableError = (operation: string) =>
  new RunError(`${operation} cannot be traced. docs/engines.md lists the operations that networks and losses may use.`);
