import { runBundled } from './run-bundled.ts';

await runBundled('bench', 'bench/main.ts', 'bench/measured-run.ts');
