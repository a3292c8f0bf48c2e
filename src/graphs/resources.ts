import { UsageError } from '../util/errors.ts';

/** Identifies a resource that one stage provides and other stages inject. Keys with the same name are equal. */
export interface ResourceKey<T> {
  /** A noun phrase, for error messages. */
  name: string;
  /** Never set: a phantom field for the resource's type. */
  resource?: T;
}

/** The resources of one run. Each is created when it is first injected, and disposed when the run has ended. */
export class ResourceRegistry<Context> implements AsyncDisposable {
  readonly #factories = new Map<string, (context: Context) => unknown>();
  readonly #instances = new Map<string, Promise<unknown>>();

  provide<T>({ name }: ResourceKey<T>, create: (context: Context) => T | Promise<T>): void {
    if (this.#factories.has(name)) throw new UsageError(`A graph can have only one ${name}.`);
    this.#factories.set(name, create);
  }

  /** Resolves to undefined if no stage provides the resource. */
  inject<T>({ name }: ResourceKey<T>, context: Context): Promise<T | undefined> {
    const createInstance = async () => this.#factories.get(name)?.(context);
    return this.#instances.getOrInsertComputed(name, createInstance) as Promise<T | undefined>;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await using stack = new AsyncDisposableStack();
    for (const instance of this.#instances.values()) {
      // The stage that injected the resource has already reported a rejection.
      const resource = Object(await instance.catch(() => undefined));
      if (Symbol.dispose in resource || Symbol.asyncDispose in resource) stack.use(resource);
    }
  }
}
