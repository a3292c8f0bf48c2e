import { spawnSync } from 'node:child_process';
import { chmodSync, lstatSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { rename } from 'node:fs/promises';
import { afterEach, expect, test, vi } from 'vitest';
import { getInstalledPath } from '../../src/util/installation.ts';
import { writeFileAtomic } from '../../src/util/atomic-write.ts';
import { writeTestFile, createTempDirectory } from '../support/files.ts';

vi.mock('node:fs/promises', { spy: true });
afterEach(() => vi.mocked(rename).mockReset());

const resolvePath = createTempDirectory();
const createSystemError = (code: string) => Object.assign(new Error(code), { code, syscall: 'rename' });

/** Runs a shell script in a private mount namespace in which `$FULL` is a file system of 64 kB. */
function runWithSmallFileSystem(script: string, ...args: string[]) {
  mkdirSync(resolvePath('full'), { recursive: true });
  const mounted = `mount -t tmpfs -o size=64k none "$FULL" && ${script}`;
  return spawnSync('unshare', ['--map-root-user', '--mount', 'sh', '-c', mounted, 'sh', ...args], {
    encoding: 'utf8',
    env: { ...process.env, FULL: resolvePath('full') },
  });
}
const canMount = runWithSmallFileSystem('true').status === 0;

test.runIf(canMount).each([
  ['writeFileAtomic', 'contents'],
  ['writeFileAtomicSync', '[contents]'],
])('%s keeps the previous file when the file system has room for only part of the new one', (name, argument) => {
  const program = `
    const { ${name} } = await import(${JSON.stringify(getInstalledPath('src/util/atomic-write.ts'))});
    const contents = 'x'.repeat(100_000);
    try { await ${name}(process.env.FULL + '/a.json', ${argument}); } catch (error) { console.log(error.message); }`;
  const script = 'echo previous >"$FULL/a.json" && "$@" && ls -A "$FULL" && cat "$FULL/a.json"';
  const { stdout } = runWithSmallFileSystem(script, process.execPath, '--input-type=module', '--eval', program);
  expect(stdout).toMatch(/^Cannot write \S+a\.json: ENOSPC.*\na\.json\nprevious\n$/);
});

test.runIf(canMount)('export fails on a full file system, and leaves no truncated file', () => {
  const script = '"$@" --output "$FULL/model.onnx"; echo "status $?"; ls -A "$FULL"';
  const command = [getInstalledPath('dist', 'cli.js'), 'export', '--model', 'bundled'];
  const { stdout, stderr } = runWithSmallFileSystem(script, process.execPath, ...command);
  expect(stdout).toBe('status 1\n');
  expect(stderr).toMatch(/Cannot write \S+model\.onnx: ENOSPC/);
});

test.each(['EPERM', 'EACCES', 'EBUSY'])('a rename that fails twice with %s is retried', async (code) => {
  const file = writeTestFile(resolvePath(code, 'a.txt'), 'previous');
  vi.mocked(rename).mockRejectedValueOnce(createSystemError(code)).mockRejectedValueOnce(createSystemError(code));
  await writeFileAtomic(file, 'next');
  expect(readFileSync(file, 'utf8')).toBe('next');
});

test('a rename that always fails is abandoned, and the temporary file is removed', async () => {
  const file = writeTestFile(resolvePath('locked', 'a.txt'), 'previous');
  vi.mocked(rename).mockRejectedValue(createSystemError('EPERM'));
  await expect(writeFileAtomic(file, 'next')).rejects.toThrow('EPERM');
  expect(readdirSync(resolvePath('locked'))).toEqual(['a.txt']);
  expect(readFileSync(file, 'utf8')).toBe('previous');
});

test('a replaced file keeps its permissions and the symbolic link to it', async () => {
  const [file, link] = [writeTestFile(resolvePath('private.txt'), 'previous'), resolvePath('link.txt')];
  chmodSync(file, 0o600);
  symlinkSync(file, link);
  await writeFileAtomic(link, 'next');
  expect(readFileSync(file, 'utf8')).toBe('next');
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(lstatSync(link).isSymbolicLink()).toBe(true);
});
