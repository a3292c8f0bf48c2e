import path from 'node:path';
import { bundle } from './bundle.ts';

/**
 * Bundles `entryPoints` into build/`name`, and runs the first. For scripts that import TensorFlow.js's gradients,
 * whose ES modules Node cannot resolve.
 */
export async function runBundled(name: string, ...entryPoints: [string, ...string[]]): Promise<void> {
  await bundle(entryPoints, `build/${name}`);
  await import(`../build/${name}/${path.parse(entryPoints[0]).name}.js`);
}
