import { availableParallelism } from 'node:os';
import { getErrorMessage } from '../util/errors.ts';
import { version } from '../util/installation.ts';
import { Device } from '../tensor/device.ts';
import { ENGINE_NAMES, type EngineName } from '../tensor/engine.ts';
import { getInstallCommand, listAutoEngines, localHardware } from '../tensor/hardware/survey.ts';
import { formatColumns, printJson, printLines, type ListingFlags } from './print.ts';

async function probeEngine(name: EngineName) {
  try {
    await using device = await Device.open({ name });
    return { name, works: true, detail: device.description };
  } catch (error) {
    return { name, works: false, detail: getErrorMessage(error).replace(/^.*?cannot start\. /, '') };
  }
}

export async function runDoctorCommand({ json }: ListingFlags): Promise<void> {
  const engines: Awaited<ReturnType<typeof probeEngine>>[] = [];
  for (const name of ENGINE_NAMES) engines.push(await probeEngine(name));
  const diagnostics = {
    version,
    node: process.version,
    cores: availableParallelism(),
    nvidiaGpu: localHardware.findNvidiaGpu() ?? null,
    xlaPlugin: localHardware.findXlaPlugin() ?? null,
    adapters: localHardware.findAdapters(),
    engines,
    auto: [...listAutoEngines()].find((name) => engines.some((engine) => engine.name === name && engine.works)) ?? null,
    install: getInstallCommand(localHardware) ?? null,
  };
  if (json) return printJson(diagnostics);

  const adapters = diagnostics.adapters.map(({ name, hardware }) => (hardware ? name : `${name} (software)`));
  printLines([
    `choroid-pipeline ${version} on Node ${diagnostics.node}, ${diagnostics.cores} cores`,
    ...formatColumns(
      [
        ['NVIDIA GPU', diagnostics.nvidiaGpu ?? 'none'],
        ['XLA plugin', diagnostics.xlaPlugin ?? 'none'],
        ['Graphics adapters', adapters.join(', ') || 'none'],
      ],
      '  ',
    ),
    'Engines',
    ...formatColumns(
      engines.map(({ name, works, detail }) => [name, works ? 'ready' : 'unavailable', detail]),
      '  ',
    ),
    `--engine auto uses ${diagnostics.auto ?? 'none of them'}.`,
    diagnostics.install
      ? `To use the GPU at full speed, run: ${diagnostics.install}`
      : 'Nothing needs to be installed for the hardware found.',
  ]);
}
