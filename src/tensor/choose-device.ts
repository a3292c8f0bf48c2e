import { getErrorMessage } from '../util/errors.ts';
import { Device } from './device.ts';
import type { EngineName } from './engine.ts';

/** Opens the engine `choice`, or throws. Only `auto` falls back to the next engine, and it logs each failure. */
export async function chooseDevice(choice: EngineName | 'auto', log: (message: string) => void): Promise<Device> {
  const candidates = choice === 'auto' ? (await import('./hardware/survey.ts')).listAutoEngines() : [choice];
  let lastError: unknown;
  for (const name of candidates) {
    if (lastError) log(`${getErrorMessage(lastError)} Trying ${name}.`);
    try {
      const device = await Device.open({ name });
      log(`Engine: ${name} (${device.description})`);
      return device;
    } catch (error) {
      lastError = error;
    }
  }
  throw lastError;
}
