import { bundle } from '../../scripts/bundle.ts';

/** Bundles the runtime tests' stage catalog for the pool's threads, as the build does for the built-in catalog. */
export const setup = () => bundle({ catalog: 'test/graphs/catalog.ts' }, 'build/test');
