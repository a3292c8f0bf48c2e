import { rm } from 'node:fs/promises';
import { build, type BuildOptions, type Plugin } from 'esbuild';
import manifest from '../package.json' with { type: 'json' };

// The ES modules of TensorFlow.js, which alone have its gradients, resolve only in a bundler. The others are hundreds
// of small files, which every thread would otherwise look up and read as it starts.
const BUNDLED_PACKAGES = [
  '@tensorflow/tfjs-core',
  'zod',
  'rxjs',
  'onnx-proto',
  'parse-json',
  'cli-progress',
  'csv-parse',
  'csv-stringify',
  'bmp-ts',
  'lru-cache',
  'commander',
  'fastest-levenshtein',
];
// The benchmarks drive a browser with playwright-core, which locates its own files at run time and cannot be bundled.
const external = [...Object.keys(manifest.dependencies), 'playwright-core'].filter(
  (name) => !BUNDLED_PACKAGES.includes(name),
);

// To `import` a CommonJS package, Node first parses it for its exports, which takes longer than loading it.
const COMMONJS_PACKAGES = /^(sharp|piscina|onnxruntime-node|koffi|fs-native-extensions)$/;
const requirePackages: Plugin = {
  name: 'require-packages',
  setup(plugin) {
    plugin.onResolve({ filter: COMMONJS_PACKAGES }, ({ path, namespace }) =>
      namespace === 'required' ? { path, external: true } : { path, namespace: 'required' },
    );
    plugin.onLoad({ filter: /./, namespace: 'required' }, ({ path }) => ({
      contents: `module.exports = require('${path}');`,
    }));
  },
};

/** Replaces `outdir` with the entry points as modules that Node can run. */
export async function bundle(entryPoints: BuildOptions['entryPoints'], outdir: string): Promise<void> {
  await rm(outdir, { recursive: true, force: true });
  await build({
    entryPoints,
    outdir,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node26',
    mainFields: ['module', 'main'],
    external,
    plugins: [requirePackages],
    banner: {
      js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
    },
    minifyWhitespace: true,
    lineLimit: 160,
    logLevel: 'warning',
  });
}
