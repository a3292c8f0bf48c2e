// The watcher's latency, idle CPU use, memory growth and recovery from SIGKILL. Reads /proc, so it needs Linux.
import { deepStrictEqual } from 'node:assert';
import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'csv-parse/sync';
import { Random } from '../src/util/random.ts';
import { median } from '../src/statistics/descriptive.ts';
import { toSetArguments, startPipeline, runPipelineOrThrow, writeSimulatedScans } from '../test/support/command.ts';
import { computeFileDigests, buildInferenceArguments, writeTinyModel } from '../test/support/results.ts';
import { hasValkey, Valkey } from '../test/support/valkey.ts';

const DISTINCT_SCAN_COUNT = 200;
const BURST_FILE_COUNT = 5000;
const LARGE_FILE_COUNT = 20_000;
const KILL_COUNT = 20;
const DEBOUNCE_SECONDS = 2;
const IDLE_SECONDS = 120;
const TICKS_PER_SECOND = 100;

async function waitUntil(predicate: () => boolean): Promise<void> {
  while (!predicate()) await sleep(10);
}

function startProcess(args: string[]) {
  const { child, finished } = startPipeline([...args, '--engine', 'onnx', '--json']);
  const state = { done: -1, files: 0 };
  let partialLine = '';
  child.stdout!.on('data', (text: string) => {
    const lines = (partialLine + text).split('\n');
    partialLine = lines.pop()!;
    for (const event of lines.map((line) => JSON.parse(line))) {
      if (event.kind === 'status') state.done = event.done + event.failed;
      if (event.kind === 'file') state.files++;
    }
  });
  const readProcFile = (name: string) => readFileSync(`/proc/${child.pid}/${name}`, 'utf8');
  return {
    state,
    finished,
    stop: (signal: NodeJS.Signals = 'SIGTERM') => (child.kill(signal), finished),
    readRssMegabytes: () => Math.round(Number(/VmRSS:\s+(\d+)/.exec(readProcFile('status'))![1]) / 1024),
    readCpuSeconds: () =>
      readProcFile('stat')
        .split(' ')
        .slice(13, 15)
        .reduce((sum, ticks) => sum + Number(ticks), 0) / TICKS_PER_SECOND,
  };
}

export async function measureWatching(directory: string) {
  const resolvePath = (...parts: string[]) => path.join(directory, 'watching', ...parts);
  const rows: { metric: string; value: string }[] = [];
  const recordRow = (metric: string, value: string) => (
    console.log(`${metric}: ${value}`),
    rows.push({ metric, value })
  );
  const buildArguments = (name: string, input: string, output: string, model = 'set/model') =>
    buildInferenceArguments(name, resolvePath(input), resolvePath(output), resolvePath(model));
  await writeSimulatedScans(resolvePath('set'), DISTINCT_SCAN_COUNT);
  await writeTinyModel(resolvePath('set'));
  const scans = Array.from({ length: DISTINCT_SCAN_COUNT }, (_, index) =>
    readFileSync(resolvePath(`set/images/simulated-${index}.png`)),
  );
  const writeScans = (input: string, from: number, to: number) => {
    mkdirSync(resolvePath(input), { recursive: true });
    for (let index = from; index < to; index++)
      writeFileSync(resolvePath(input, `${index}.png`), scans[index % DISTINCT_SCAN_COUNT]!);
  };

  /** For 20 files: the time from closing the file until the table has its row, minus the debounce period. */
  async function measureSingleFileLatency(
    metric: string,
    input: string,
    output: string,
    readContents: (index: number) => Buffer,
  ) {
    const table = resolvePath(output, 'measurements.csv');
    const latencies = [];
    for (let index = 0; index < 20; index++) {
      let mtimeMs = statSync(table).mtimeMs;
      const name = `single-${index}.png`;
      const isReplaced = () => mtimeMs !== (mtimeMs = statSync(table).mtimeMs);
      writeFileSync(resolvePath(input, name), readContents(index));
      const closeTime = performance.now();
      await waitUntil(() => isReplaced() && readFileSync(table).includes(`\n${name},`));
      latencies.push((performance.now() - closeTime) / 1000 - DEBOUNCE_SECONDS);
    }
    recordRow(metric, `median ${median(latencies).toFixed(2)} s, max ${Math.max(...latencies).toFixed(2)} s`);
  }

  async function measureFullSize() {
    await runPipelineOrThrow(
      'run',
      'simulate.graph.json',
      '--output',
      resolvePath('full'),
      ...toSetArguments({ count: 20, width: 1536, height: 496 }),
    );
    await runPipelineOrThrow(
      'run',
      'train.graph.json',
      '--engine',
      'onnx',
      '--output',
      resolvePath('full-model'),
      ...toSetArguments({ steps: 60, batchSize: 2, patchWidth: 128, patchHeight: 256, simulatedScans: 6 }),
    );
    writeScans('single', 0, 0);
    const watcher = startProcess(buildArguments('watch', 'single', 'single-results', 'full-model'));
    await waitUntil(() => watcher.state.done === 0 && existsSync(resolvePath('single-results/measurements.csv')));
    await measureSingleFileLatency('Latency, 1536 x 496, default network', 'single', 'single-results', (index) =>
      readFileSync(resolvePath(`full/images/simulated-${index}.png`)),
    );
    await watcher.stop();
  }

  async function measureGrowth() {
    writeScans('large', 0, 0);
    const watcher = startProcess(buildArguments('watch', 'large', 'large-results'));
    await waitUntil(() => watcher.state.done === 0);
    for (let from = 0; from < LARGE_FILE_COUNT; from += BURST_FILE_COUNT) {
      writeScans('large', from, from + BURST_FILE_COUNT);
      await waitUntil(() => watcher.state.done > from);
      const [startTime, cpu, sizes] = [performance.now(), watcher.readCpuSeconds(), [] as number[]];
      for (let part = 1; part <= 5; part++) {
        await waitUntil(() => watcher.state.done >= from + (part * BURST_FILE_COUNT) / 5);
        sizes.push(watcher.readRssMegabytes());
      }
      const [wallMs, cpuMs] = [performance.now() - startTime, 1000 * (watcher.readCpuSeconds() - cpu)].map((ms) =>
        (ms / BURST_FILE_COUNT).toFixed(1),
      );
      recordRow(
        `Files ${from} to ${from + BURST_FILE_COUNT}`,
        `${wallMs} ms each, ${cpuMs} ms of CPU; ${sizes.join(', ')} MB`,
      );
    }
    await sleep(10_000);
    const cpu = watcher.readCpuSeconds();
    await sleep(1000 * IDLE_SECONDS);
    recordRow(
      `Idle over ${LARGE_FILE_COUNT} files`,
      `${((100 * (watcher.readCpuSeconds() - cpu)) / IDLE_SECONDS).toFixed(2)}% of a core`,
    );
    await measureSingleFileLatency(
      `Latency with ${LARGE_FILE_COUNT} in the ledger`,
      'large',
      'large-results',
      (index) => scans[index]!,
    );
    await measureSingleFileLatency(
      'Latency for a replaced file',
      'large',
      'large-results',
      (index) => scans[index + 1]!,
    );
    await watcher.stop();
    const startTime = performance.now();
    await startProcess(buildArguments('segment', 'large', 'large-results')).finished;
    recordRow(
      `segment again over ${LARGE_FILE_COUNT} files`,
      `${((performance.now() - startTime) / 1000).toFixed(1)} s`,
    );
  }

  async function measureKills() {
    writeScans('burst', 0, BURST_FILE_COUNT);
    await startProcess(buildArguments('segment', 'burst', 'reference')).finished;
    const random = new Random(KILL_COUNT);
    const killThresholds = Array.from({ length: KILL_COUNT }, () => random.below(BURST_FILE_COUNT - 200)).toSorted(
      (a, b) => a - b,
    );
    for (const [kill, files] of killThresholds.entries()) {
      const watcher = startProcess(buildArguments('watch', 'burst', 'killed'));
      // Every fourth kill comes during start-up, while the watcher recovers from the previous one.
      await (kill % 4 === 3
        ? sleep(random.below(1200))
        : waitUntil(() => watcher.state.done >= files).then(() => sleep(random.below(250))));
      await watcher.stop('SIGKILL');
      const sources = parse(readFileSync(resolvePath('killed/measurements.csv'))).map(([source]) => source);
      deepStrictEqual(new Set(sources).size, sources.length);
    }
    const watcher = startProcess(buildArguments('watch', 'burst', 'killed'));
    await waitUntil(() => watcher.state.done === BURST_FILE_COUNT);
    await watcher.stop();
    assertMatchesReference(`${BURST_FILE_COUNT} files, ${KILL_COUNT} kills`, 'killed');
  }

  async function measureQueue() {
    const server = new Valkey();
    await server.start();
    const startWorker = () =>
      startProcess(['worker', '--queue', server.url, '--output', resolvePath(), '--workers', '1']);
    const [run, killedWorker, otherWorker] = [
      startProcess([...buildArguments('segment', 'burst', 'queued'), '--queue', server.url]),
      startWorker(),
      startWorker(),
    ];
    await waitUntil(() => run.state.files > 1000);
    await killedWorker.stop('SIGKILL');
    const replacementWorker = startWorker();
    await waitUntil(() => run.state.files > 3000);
    await server.kill();
    await sleep(3000);
    await server.start();
    await run.finished;
    await Promise.all([otherWorker.stop(), replacementWorker.stop()]);
    await server.kill();
    assertMatchesReference(`${BURST_FILE_COUNT} files queued, a worker killed, the server restarted`, 'queued');
  }

  function assertMatchesReference(metric: string, output: string) {
    const digests = computeFileDigests(resolvePath(output));
    deepStrictEqual(digests, computeFileDigests(resolvePath('reference')));
    recordRow(
      metric,
      `${parse(readFileSync(resolvePath(output, 'measurements.csv'))).length - 1} rows; all ${Object.keys(digests).length} files equal the reference run's`,
    );
  }

  await measureFullSize();
  await measureGrowth();
  await measureKills();
  if (hasValkey) await measureQueue();
  return rows;
}
