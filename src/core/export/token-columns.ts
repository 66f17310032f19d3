import { finiteOrNull } from '../support/json';
import { at, memoised } from '../support/lists';
import { tokenBytes } from '../text/clusters';
import type { Vocabulary } from '../tokenizer/vocabulary';
import { graphOf, trainingBranches } from '../trace/graph';
import { isSampledAt, type TraceNode, type ValueColumn } from '../trace/node';
import type { describeMarks } from '../trace/notes';
import { metricsOf } from '../trace/summary';
import { type Trace, totalReward } from '../trace/trace';
import { exportedValue, promptIdsOf } from './exactness';

/** The node whose tokens are being written. */
export interface NodeInTrace {
  trace: Trace;
  nodeId: number;
  node: TraceNode;
  isExact: boolean;
  vocabulary?: Vocabulary;
  marks?: ReturnType<typeof describeMarks>;
}

export type TokenCell = string | number | boolean | Uint8Array | null | undefined;

export type TokenColumn = { name: string; type: 'string' | 'bytes' | 'int32' | 'double' | 'boolean' } & (
  | { ofNode(source: NodeInTrace): TokenCell }
  | { ofToken(source: NodeInTrace, offset: number): TokenCell }
);

const valueColumn = (name: string, column: ValueColumn): TokenColumn => ({
  name,
  type: 'double',
  ofToken: ({ node }, offset) => exportedValue(node, column, offset),
});

const flag = (flags: Uint8Array | undefined, offset: number) => flags && flags[offset] === 1;

/** The Parquet schema, which docs/exporting.md publishes: add, never rename. No name is a reserved word in SQL. */
export const TOKEN_COLUMNS: TokenColumn[] = [
  { name: 'trace', type: 'string', ofNode: ({ trace }) => trace.id },
  { name: 'episode', type: 'string', ofNode: ({ trace }) => trace.episode.id },
  { name: 'env', type: 'string', ofNode: ({ trace }) => trace.episode.env },
  { name: 'task', type: 'string', ofNode: ({ trace }) => trace.episode.task },
  { name: 'group_id', type: 'string', ofNode: ({ trace }) => trace.episode.group },
  { name: 'step', type: 'int32', ofNode: ({ trace }) => asInt32(trace.episode.step) },
  { name: 'agent', type: 'string', ofNode: ({ trace }) => trace.agent },
  { name: 'model', type: 'string', ofNode: ({ trace }) => trace.model },
  { name: 'reward', type: 'double', ofNode: ({ trace }) => finiteOrNull(totalReward(trace)) },
  { name: 'exact', type: 'boolean', ofNode: ({ isExact }) => isExact },
  { name: 'prompt_ids', type: 'string', ofNode: ({ trace }) => promptIdsOf(trace) },
  { name: 'node', type: 'int32', ofNode: ({ nodeId }) => nodeId },
  { name: 'parent', type: 'int32', ofNode: ({ node }) => node.parent },
  { name: 'role', type: 'string', ofNode: ({ node }) => node.message.role },
  { name: 'branch', type: 'int32', ofNode: ({ trace, nodeId }) => trainingBranches(trace)[nodeId] },
  { name: 'node_offset', type: 'int32', ofToken: (_, offset) => offset },
  {
    name: 'branch_position',
    type: 'int32',
    ofToken: ({ trace, nodeId }, offset) => at(graphOf(trace).starts, nodeId) + offset,
  },
  { name: 'token_id', type: 'int32', ofToken: ({ node }, offset) => knownId(at(node.tokenIds, offset)) },
  { name: 'token_text', type: 'string', ofToken: (source, offset) => spellingOf(source, offset).text },
  { name: 'token_bytes', type: 'bytes', ofToken: (source, offset) => spellingOf(source, offset).bytes },
  { name: 'sampled', type: 'boolean', ofToken: ({ node }, offset) => flag(node.mask, offset) },
  {
    name: 'trained',
    type: 'boolean',
    ofToken: ({ trace, nodeId, node }, offset) =>
      node.mask && isSampledAt(node, offset) && trainingBranches(trace)[nodeId] !== undefined,
  },
  { name: 'is_content', type: 'boolean', ofToken: ({ node }, offset) => flag(node.isContent, offset) },
  valueColumn('logprob', 'logprobs'),
  {
    name: 'advantage',
    type: 'double',
    ofToken: ({ trace, node }, offset) =>
      node.values.advantages || !isSampledAt(node, offset)
        ? exportedValue(node, 'advantages', offset)
        : finiteOrNull(trace.advantage),
  },
  valueColumn('reference_logprob', 'referenceLogprobs'),
  valueColumn('trainer_logprob', 'trainerLogprobs'),
  valueColumn('entropy', 'entropies'),
  { name: 'metrics', type: 'string', ofNode: ({ trace }) => JSON.stringify(metricsOf(trace)) },
  { name: 'labels', type: 'string', ofNode: ({ marks }) => marks?.labels.join(' ') || null },
  { name: 'notes', type: 'string', ofNode: ({ marks }) => (marks?.notes.length ? JSON.stringify(marks.notes) : null) },
  { name: 'split', type: 'string', ofNode: ({ trace }) => trace.episode.split },
];

const knownId = (id: number) => (id < 0 ? null : id);
const asInt32 = (value: number | undefined) => (value !== undefined && (value | 0) === value ? value : null);

interface Spelling {
  bytes?: Uint8Array;
  /** Absent for a token that holds part of a character. */
  text?: string;
}

const strictDecoder = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });
const spellingsOf = memoised((_: Vocabulary) => new Map<number, Spelling>());

function spell(bytes: Uint8Array | undefined): Spelling {
  try {
    return { bytes, text: bytes && strictDecoder.decode(bytes) };
  } catch {
    return { bytes };
  }
}

function spellingOf({ node, vocabulary }: NodeInTrace, offset: number): Spelling {
  const id = at(node.tokenIds, offset);
  if (!vocabulary?.has(id)) return spell(tokenBytes(node, offset));
  const known = spellingsOf(vocabulary);
  let spelling = known.get(id);
  if (!spelling) {
    spelling = spell(vocabulary.bytesOf(id));
    known.set(id, spelling);
  }
  return spelling;
}
