// Lets `npm start` and `npm test` work in a fresh clone: installs the dependencies unless they are current, then builds.
import { execSync } from 'node:child_process';
import { statSync } from 'node:fs';

const getModifiedTime = (file: string) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (getModifiedTime('node_modules/.package-lock.json') < getModifiedTime('package-lock.json')) {
  // No dependency needs its install script, and that of onnxruntime-node downloads CUDA files that are not used.
  execSync('npm ci --include=dev --ignore-scripts', { stdio: 'inherit' });
}
await import('./build.ts');
