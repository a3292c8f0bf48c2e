import type { DisposableEngine, DisposableProgram, Engine, LoadedProgram } from './engine.ts';

/** Adds `Symbol.asyncDispose`, which calls `unload()`, to `program` in place. */
export const makeProgramDisposable = (program: LoadedProgram): DisposableProgram =>
  Object.assign(program, { [Symbol.asyncDispose]: () => program.unload() });

/** Wraps `engine` so that it and the programs that it loads support `await using`. */
export const makeEngineDisposable = (engine: Engine): DisposableEngine => ({
  description: engine.description,
  prefersLargeBatches: engine.prefersLargeBatches,
  load: async (...args) => makeProgramDisposable(await engine.load(...args)),
  close: () => engine.close(),
  [Symbol.asyncDispose]: () => engine.close(),
});
