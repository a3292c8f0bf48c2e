// The types that make a wrong connection or option a compile error.
import type { NodeDocument } from '../graphs/schema.ts';
import type { Port, Stage } from '../graphs/stage.ts';
import type { catalog } from '../stages/catalog.ts';

/** A stage's output, which other stages take as their `from`. */
export interface Stream<P extends Port = Port> {
  id: string;
  /** A phantom property that carries the port type. It is never set. */
  port?: P;
}

export type BuiltInStages = {
  [Type in keyof typeof catalog]: Awaited<ReturnType<(typeof catalog)[Type]>>['default'];
};

/** Resolves the generic port `anything` to `From`, the port of the connected stream. */
type ResolvedPort<P, From extends Port> = P extends { name: 'anything' } ? From : P extends Port ? P : never;

/** An array of streams is concatenated. */
type InputStreams<P extends Port> = Stream<P> | Stream<P>[];

type InputConfig<Inputs, From extends Port> = [keyof Inputs] extends [never]
  ? { from?: undefined }
  : [keyof Inputs] extends ['input']
    ? { from: InputStreams<ResolvedPort<Inputs[keyof Inputs], From>> }
    : { from: { [Name in keyof Inputs]: InputStreams<ResolvedPort<Inputs[Name], From>> } };

type OptionsConfig<Options> = Record<never, never> extends Options ? { options?: Options } : { options: Options };

export type StageConfig<S, From extends Port> =
  S extends Stage<infer Inputs, Port | undefined, infer Options>
    ? { id?: string; buffer?: NodeDocument['buffer'] } & InputConfig<Inputs, From> & OptionsConfig<Options>
    : never;

/** The input names of `mix` are arbitrary, so their port type cannot be inferred through `StageConfig`. */
export type MixStageConfig<From extends Port> = Omit<StageConfig<BuiltInStages['mix'], From>, 'from'> & {
  from: Record<string, Stream<From>>;
};

export type StageOutput<S, From extends Port> = S extends { output: infer Output extends Port }
  ? Stream<ResolvedPort<Output, From>>
  : { id: string; port: 'nothing' };
