const collator = new Intl.Collator('en', { numeric: true });

/** Natural sort order (digit sequences compare numerically), independent of the system locale. */
export const compareNames = (a: string, b: string): number => collator.compare(a, b) || (a < b ? -1 : Number(a > b));
