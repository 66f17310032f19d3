import { IMPORTERS } from '../core/formats/importers';
import { at } from '../core/support/lists';
import { messageText } from '../core/trace/message';
import { type ValueColumn, valueAt } from '../core/trace/node';
import type { Trace } from '../core/trace/trace';

export function imported(record: unknown, related: unknown[] = []) {
  const importer = IMPORTERS.find((candidate) => candidate.recognises(record));
  if (!importer) throw new Error('No importer recognises this record');
  return importer.read(record, 'line-1', related);
}

export const traceOf = (record: unknown, related?: unknown[]) => at(imported(record, related).traces, 0);

/** A line for each node: its role, starred if it was sampled, its text and its ids. */
export const outline = ({ nodes }: Trace) =>
  nodes.map(({ message, sampled, tokenIds }) =>
    [message.role + (sampled ? '*' : ''), messageText(message), tokenIds.join()].filter(Boolean).join(' '),
  );

/** Every token's value, with null where it has none. */
export const column = ({ nodes }: Trace, name: ValueColumn) =>
  nodes.flatMap((node) => Array.from(node.tokenIds, (_, offset) => valueAt(node, name, offset) ?? null));

export const problemPaths = ({ problems }: Trace) => problems.map(({ path }) => path);
