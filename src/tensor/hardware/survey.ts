import type { EngineName } from '../engine.ts';
import { findAdapters, type Adapter } from './adapters.ts';
import { findNvidiaGpu } from './nvidia.ts';
import { findXlaPlugin, XLA_INSTALL_COMMAND } from './xla-plugin.ts';

export interface HardwareProbe {
  findNvidiaGpu(): string | undefined;
  findXlaPlugin(): string | undefined;
  findAdapters(): Adapter[];
}

export const localHardware: HardwareProbe = { findNvidiaGpu, findXlaPlugin, findAdapters };

/** The engines that `auto` tries, fastest first. Each is probed only if the caller rejects the previous ones. */
export function* listAutoEngines(hardware: HardwareProbe = localHardware): Generator<EngineName> {
  if (hardware.findNvidiaGpu() && hardware.findXlaPlugin()) yield 'xla';
  if (hardware.findAdapters().some((adapter) => adapter.hardware)) yield 'webgpu';
  yield 'onnx';
}

/** The command that installs XLA's plugin, if there is an NVIDIA GPU without it. The plugin is Linux-only. */
export function getInstallCommand(hardware: HardwareProbe, platform: string = process.platform): string | undefined {
  return platform === 'linux' && hardware.findNvidiaGpu() && !hardware.findXlaPlugin()
    ? XLA_INSTALL_COMMAND
    : undefined;
}
