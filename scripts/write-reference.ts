import { runBundled } from './run-bundled.ts';

await runBundled('reference', 'scripts/reference.ts');
