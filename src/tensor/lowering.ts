import { RunError } from '../util/errors.ts';
import type { Node, OpName, Ops, Program, Shape } from './program.ts';

/** Typed as at least three operands for destructuring; each op reads only its own. `concat` is variadic. */
export type Operands<Value> = [Value, Value, Value, ...Value[]];

export type LoweringRule<Value, Op extends OpName> = (
  operands: Operands<Value>,
  attributes: Ops[Op],
  shape: Shape,
) => Value;

/** An engine's lowering rule for each op. */
export type Lowering<Value> = { [Op in OpName]: LoweringRule<Value, Op> };

export function lowerNode<Value, Op extends OpName>(
  engine: string,
  lowering: Lowering<Value>,
  node: Node<Op>,
  values: readonly Value[],
): Value {
  const rule: LoweringRule<Value, Op> | undefined = lowering[node.op];
  if (!rule) throw new RunError(`The ${engine} engine has no op "${node.op}". Choose another engine with --engine.`);
  return rule(node.inputs.map((id) => values[id]) as Operands<Value>, node.attributes, node.shape);
}

/** Lowers every node, given the values of the state and the feeds. */
export function lowerProgram<Value>(
  engine: string,
  lowering: Lowering<Value>,
  program: Program,
  inputs: Value[],
): { updates: Value[]; results: Value[] } {
  const values = [...inputs];
  for (const node of program.nodes) values.push(lowerNode(engine, lowering, node, values));
  return {
    updates: program.updates.map((id) => values[id]!),
    results: program.results.map(({ value }) => values[value]!),
  };
}
