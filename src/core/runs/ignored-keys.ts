import { ellipsis } from '../support/words';

/** A writer may make a key for each row, so only so many are named. One more is kept, to tell that there are more. */
const NAMED = 20;

export const mergeIgnored = (...lists: (string[] | undefined)[]) =>
  [...new Set(lists.flatMap((keys) => keys ?? []))].slice(0, NAMED + 1);

export function describeIgnored(keys: string[]): string {
  const names = keys.slice(0, NAMED).map((key) => JSON.stringify(ellipsis(key, 40)));
  const list = `${names.join(', ')}${keys.length > NAMED ? ' and more' : ''}`;
  return `Keys that were not read: ${list}. To see a value beside its rollout, put it under "info".`;
}
