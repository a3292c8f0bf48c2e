// Installs the package outside the checkout, from its tarball and from a git URL, and uses it as its users would.
// It uses the Node that runs it.
import { execFileSync, execSync } from 'node:child_process';
import { accessSync, cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { pathToFileURL } from 'node:url';

const root = path.resolve(import.meta.dirname, '..');
const tempDirectory = mkdtempSync(path.join(tmpdir(), 'choroid install '));
const env = { ...process.env, ONNXRUNTIME_NODE_INSTALL: 'skip' };
const runNpm = (command: string, cwd: string) => execSync(`npm ${command}`, { cwd, env, encoding: 'utf8' });

/** Commits the working tree, which may be dirty or outside git, to a temporary repository, and returns its URL. */
function createSnapshotRepository(): string {
  const repository = path.join(tempDirectory, 'snapshot.git');
  execFileSync('git', ['init', '--quiet', '--bare', repository]);
  const author = ['-c', 'user.name=check-install', '-c', 'user.email='];
  for (const command of [
    ['add', '--all'],
    ['commit', '--quiet', '--message', 'Snapshot'],
  ])
    execFileSync('git', ['--git-dir', repository, '--work-tree', root, ...author, ...command], { cwd: root });
  return `git+${pathToFileURL(repository).href}`;
}

function checkInstallation(name: string, source: string): void {
  const cwd = path.join(tempDirectory, name);
  mkdirSync(cwd);
  writeFileSync(
    path.join(cwd, 'package.json'),
    JSON.stringify({ type: 'module', dependencies: { 'choroid-pipeline': source } }),
  );
  runNpm('install --prefer-offline --no-audit --no-fund --loglevel error', cwd);
  const packageDirectory = path.join(cwd, 'node_modules', 'choroid-pipeline');
  cpSync(path.join(packageDirectory, 'examples'), cwd, { recursive: true });

  const masks = '--set retina=1 --set choroid=2 --set vessel=3 --set sclera=4';
  const shortTraining =
    '--set steps=2 --set batchSize=1 --set patchWidth=64 --set patchHeight=64 --set simulatedScans=3';
  for (const command of [
    'run simulate.graph.json --output scans --set count=2',
    'segment scans/images --output results --scale 17.19,3.87',
    `run train.graph.json --output model ${shortTraining}`,
    `run denoise.graph.json --input scans --output scores ${masks}`,
    `run train.graph.json --plugin dilated-net.ts --set network=dilated-net --set loss=tversky --output own ${shortTraining}`,
  ])
    runNpm(`exec --no -- pipeline ${command}`, cwd);
  const measuredRows = readFileSync(path.join(cwd, 'results', 'measurements.csv'), 'utf8').match(/\.png,0,ok,/g);
  if (measuredRows?.length !== 2)
    throw new Error(`Installed from the ${name}: expected 2 rows with status ok, found ${measuredRows?.length ?? 0}.`);

  for (const file of ['publish-thread.js', 'pages/review.js', 'pages/review.css'])
    accessSync(path.join(packageDirectory, 'dist', file));

  const compilerOptions = {
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    module: 'nodenext',
    target: 'esnext',
    types: ['node'],
    typeRoots: [path.join(root, 'node_modules', '@types')],
  };
  cpSync(path.join(root, 'test', 'library', 'types.check.ts'), path.join(cwd, 'types.check.ts'));
  writeFileSync(path.join(cwd, 'tsconfig.json'), JSON.stringify({ compilerOptions, include: ['*.ts'] }));
  execFileSync(process.execPath, [path.join(root, 'node_modules', 'typescript', 'bin', 'tsc')], {
    cwd,
    stdio: 'inherit',
  });
  console.log(`The package works from the ${name}, on Node ${process.version}.`);
}

try {
  const [{ filename }] = JSON.parse(runNpm(`pack --json --pack-destination "${tempDirectory}"`, root));
  checkInstallation('tarball', `file:../${filename}`);
  checkInstallation('git URL', createSnapshotRepository());
} finally {
  rmSync(tempDirectory, { recursive: true, force: true });
}
