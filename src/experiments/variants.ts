import { UsageError } from '../util/errors.ts';
import { isObject, suggestName } from '../graphs/problems.ts';
import type { Experiment, VariantSettings } from './schema.ts';

export interface Variant {
  /** Also the name of its directory. */
  name: string;
  /** Its level of each factor. An extra variant has none. */
  levels?: Record<string, string>;
  settings: VariantSettings;
}

function selectLevels(
  levels: Record<string, VariantSettings>,
  factor: string,
  selection: unknown,
): [string, VariantSettings][] {
  if (selection === undefined) return Object.entries(levels);
  const names = String(selection)
    .split(',')
    .map((name) => name.trim())
    .filter(Boolean);
  const unknownName = names.find((name) => !Object.hasOwn(levels, name));
  if (unknownName)
    throw new UsageError(`${factor} has no level "${unknownName}". ${suggestName(unknownName, Object.keys(levels))}`);
  return Object.entries(levels).filter(([name]) => names.includes(name));
}

/** `choices` may restrict a factor, or `extra`, to a comma-separated list of its levels. */
export function listVariants({ set, factors, extra }: Experiment, selections: Record<string, unknown>): Variant[] {
  let grid: Variant[] = [{ name: '', levels: {}, settings: set }];
  for (const [factor, levels] of Object.entries(factors)) {
    grid = grid.flatMap((variant) =>
      selectLevels(levels, factor, selections[factor]).map(([level, settings]) => ({
        name: variant.name ? `${variant.name}.${level}` : level,
        levels: { ...variant.levels, [factor]: level },
        settings: mergeSettings(variant.settings, settings),
      })),
    );
  }
  const extraVariants = selectLevels(extra, 'extra', selections.extra).map(([name, settings]) => ({
    name,
    settings: mergeSettings(set, settings),
  }));
  const variants = [...grid.filter(({ name }) => name), ...extraVariants];
  if (variants.length === 0) throw new UsageError('The experiment has no variants to run.');
  return variants;
}

/**
 * Merges objects under the same key one level deep, so that one factor can name the network and another set one of its
 * options.
 */
export function mergeSettings<Values extends Record<string, unknown>>(base: Values, overrides: Values): Values {
  const mergedEntries = Object.entries(overrides).map(([key, value]) => [
    key,
    isObject(value) && isObject(base[key]) ? { ...base[key], ...value } : value,
  ]);
  return { ...base, ...Object.fromEntries(mergedEntries) };
}
