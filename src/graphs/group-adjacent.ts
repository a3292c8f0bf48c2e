export interface GroupingRules<T> {
  /** Whether `item` belongs to the open group, which starts with `first`. If not, that group is emitted incomplete. */
  isSameGroup(first: T, item: T): boolean;
  /** Whether `item`, the group's `count`th, is its last. The group is then emitted without waiting for more input. */
  isComplete(item: T, count: number): boolean;
}

/** Groups consecutive items. It holds one group at a time, and never emits an empty one. */
export async function* groupAdjacent<T>(input: AsyncIterable<T>, rules: GroupingRules<T>): AsyncGenerator<T[]> {
  const group: T[] = [];
  for await (const item of input) {
    if (group.length > 0 && !rules.isSameGroup(group[0]!, item)) yield group.splice(0);
    group.push(item);
    if (rules.isComplete(item, group.length)) yield group.splice(0);
  }
  if (group.length > 0) yield group;
}
