import { z } from 'zod';
import type { Target } from '../../choroid/labels.ts';
import type { PreprocessingStep } from '../../choroid/preprocessing-step.ts';
import { resolveNetwork, type Architecture, type ResolvedNetwork } from '../network.ts';
import { choroidnet } from './choroidnet.ts';
import { compactUnet } from './compact-unet.ts';
import { drunet } from './drunet.ts';
import { kugelmanUnets } from './kugelman-unets.ts';
import { patchClassifiers } from './patch-classifiers.ts';
import { resunet } from './resunet.ts';
import { stripCascade } from './strip-cascade.ts';
import { unetPlusPlus } from './unet-plus-plus.ts';

export const ARCHITECTURES: Architecture[] = [
  compactUnet,
  stripCascade,
  choroidnet,
  unetPlusPlus,
  drunet,
  resunet,
  ...kugelmanUnets,
  ...patchClassifiers,
];

export const getArchitectureName = ({ options }: Architecture): string =>
  (options.shape.name as z.ZodLiteral<string>).value;

/** An architecture's name and options. */
export interface NetworkConfig {
  name: string;
  [option: string]: unknown;
}

const createConfigSchema = () =>
  z.discriminatedUnion('name', ARCHITECTURES.map(({ options }) => options) as [z.ZodObject, ...z.ZodObject[]]);
const configSchema = z.lazy(createConfigSchema);

/** A name, or an object with a name and options. */
export const networkSchema = z.preprocess(
  (input) => (typeof input === 'string' ? { name: input } : input),
  configSchema,
) as unknown as z.ZodType<NetworkConfig, string | NetworkConfig>;

const findArchitecture = (name: unknown) =>
  ARCHITECTURES.find((architecture) => getArchitectureName(architecture) === name);

export const isKnownNetwork = (name: unknown): boolean => findArchitecture(name) !== undefined;

/** The steps that the network needs, if `steps` lacks any of them. Their options may differ. */
export function findRequiredSteps(
  { name }: NetworkConfig,
  steps: PreprocessingStep[],
): PreprocessingStep[] | undefined {
  const required = findArchitecture(name)!.preprocessing;
  return required?.every(({ step }) => steps.some((other) => other.step === step)) ? undefined : required;
}

export function addArchitectures(architectures: Architecture[]): void {
  for (const architecture of architectures) {
    if (!(architecture.options.shape.name instanceof z.ZodLiteral))
      throw new Error('a network\'s options must have a "name" that is a z.literal');
    const name = getArchitectureName(architecture);
    if (isKnownNetwork(name)) throw new Error(`a network named "${name}" is already registered`);
    ARCHITECTURES.push(architecture);
  }
  // z.lazy caches its first result, which lacks the new architectures.
  configSchema._zod.innerType = createConfigSchema();
}

export const buildNetwork = (config: NetworkConfig, labelledTargets: readonly Target[]): ResolvedNetwork =>
  resolveNetwork(findArchitecture(config.name)!.build(config, labelledTargets));
