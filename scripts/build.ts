// Bundles the CLI, the library, the worker thread entry points and the web pages into dist/. --types adds declarations.
import { execSync } from 'node:child_process';
import { build } from 'esbuild';
import { bundle } from './bundle.ts';

await bundle(
  {
    cli: 'src/cli/main.ts',
    index: 'src/library/index.ts',
    networks: 'src/library/networks.ts',
    catalog: 'src/plugins/worker-catalog.ts',
    'pool-worker': 'src/workers/pool-worker.ts',
    'device-thread': 'src/tensor/device-thread.ts',
    'publish-thread': 'src/review/publish-thread.ts',
  },
  'dist',
);

await build({
  entryPoints: { report: 'src/report/page/main.tsx', review: 'src/review/page/main.tsx' },
  outdir: 'dist/pages',
  bundle: true,
  minify: true,
  // The pages run in the user's browser, whatever the version of Node.
  target: ['chrome120', 'firefox121', 'safari17.2'],
  logLevel: 'warning',
});

if (process.argv.includes('--types')) execSync('npx --no -- tsc --project tsconfig.types.json', { stdio: 'inherit' });
