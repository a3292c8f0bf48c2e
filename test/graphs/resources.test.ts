import { expect, test, vi } from 'vitest';
import { ResourceRegistry, type ResourceKey } from '../../src/graphs/resources.ts';

const WRITER: ResourceKey<Disposable> = { name: 'writer' };

test('a resource is created once, when it is first injected, and is disposed with the registry', async () => {
  const dispose = vi.fn<() => void>();
  const create = vi.fn<(context: string) => Disposable>(() => ({ [Symbol.dispose]: dispose }));
  {
    await using registry = new ResourceRegistry<string>();
    registry.provide(WRITER, create);
    expect(create).not.toHaveBeenCalled();
    expect(await registry.inject(WRITER, 'context')).toBe(await registry.inject(WRITER, 'context'));
    expect(create.mock.calls).toEqual([['context']]);
    expect(await registry.inject({ name: 'other' }, 'context')).toBeUndefined();
    expect(dispose).not.toHaveBeenCalled();
  }
  expect(dispose).toHaveBeenCalledOnce();
});

test('a second provider is a usage error, and a failed resource is reported only to its consumers', async () => {
  await using registry = new ResourceRegistry<void>();
  registry.provide(WRITER, () => Promise.reject(new Error('locked')));
  expect(() => registry.provide(WRITER, () => new DisposableStack())).toThrow('A graph can have only one writer.');
  await expect(registry.inject(WRITER)).rejects.toThrow('locked');
});
