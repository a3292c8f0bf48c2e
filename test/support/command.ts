import { spawn, type ChildProcess } from 'node:child_process';
import { getInstalledPath } from '../../src/util/installation.ts';

export interface CommandResult {
  status: number | null;
  stdout: string;
  stderr: string;
}

/** Starts the built CLI, or the one at TEST_PIPELINE_CLI, such as an earlier release's dist/cli.js. */
export function startPipeline(
  args: string[],
  environment: object = {},
): { child: ChildProcess; finished: Promise<CommandResult>; output: CommandResult } {
  const cliPath = process.env.TEST_PIPELINE_CLI ?? getInstalledPath('dist', 'cli.js');
  const child = spawn(process.execPath, [cliPath, ...args], {
    env: { ...process.env, ...environment },
  });
  const output: CommandResult = { status: null, stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  return {
    child,
    output,
    finished: new Promise((resolve) => child.on('close', (status) => resolve({ ...output, status }))),
  };
}

export const runPipeline = (...args: string[]): Promise<CommandResult> => startPipeline(args).finished;

/** Runs the CLI, and throws with its stderr unless the exit status is 0. */
export async function runPipelineOrThrow(...args: string[]): Promise<CommandResult> {
  const result = await runPipeline(...args);
  if (result.status !== 0)
    throw new Error(`pipeline ${args.join(' ')} exited with status ${result.status}:\n${result.stderr}`);
  return result;
}

export const toSetArguments = (values: object): string[] =>
  Object.entries(values).flatMap(([name, value]) => [
    '--set',
    `${name}=${typeof value === 'object' ? JSON.stringify(value) : value}`,
  ]);

/** The legend of the masks that simulate.graph.json writes. */
export const SIMULATED_MASK_ARGUMENTS = toSetArguments({ retina: 1, choroid: 2, vessel: 3, sclera: 4 });

/** Parameters of train.graph.json with which a step takes milliseconds. */
export const TINY_TRAINING = {
  network: { name: 'compact-unet', widths: [8, 12, 16], dilations: [2] },
  patchWidth: 64,
  patchHeight: 96,
  batchSize: 4,
};

export const writeSimulatedScans = (directory: string, count: number, seed = 0) =>
  runPipelineOrThrow(
    'run',
    'simulate.graph.json',
    '--output',
    directory,
    '--seed',
    `${seed}`,
    ...toSetArguments({ count, width: 100, height: 150 }),
  );

export const trainOnCpu = (input: string, output: string, ...args: string[]) =>
  runPipelineOrThrow('run', 'train.graph.json', '--engine', 'onnx', '--input', input, '--output', output, ...args);

export const evaluateOnCpu = (input: string, output: string, ...args: string[]) =>
  runPipelineOrThrow('run', 'evaluate.graph.json', '--engine', 'onnx', '--input', input, '--output', output, ...args);
