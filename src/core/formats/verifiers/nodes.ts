import * as z from 'zod/mini';
import { readChatMessage, readTool } from '../../protocols/chat/message';
import { isDeferred, isEmptyArray } from '../../support/column';
import { decodeFlags, decodeNumbers, decodeObject, decodeTokenIds, joinPath } from '../../support/decode';
import { asNumber, type JsonObject } from '../../support/json';
import { ShapeError } from '../../support/shape-error';
import { rawPrompt } from '../../trace/message';
import { countFlags, spreadOverSampled, type TraceNode, VALUE_COLUMNS } from '../../trace/node';
import { listOf, ofLength, pairRowsReader, type Read, readBoolean, readerOf } from '../shared/fields';
import type { Problems } from '../shared/problems';
import { outlineNode } from '../shared/trace-builder';

export const COLUMN_KEYS: Record<(typeof VALUE_COLUMNS)[number], string> = {
  logprobs: 'logprobs',
  advantages: 'advantages',
  referenceLogprobs: 'reference_logprobs',
  trainerLogprobs: 'trainer_logprobs',
  entropies: 'entropies',
};

const readLinks = readerOf(z.array(z.object({ node: z.int(), type: z.string() })));
const readAlternativeRows = pairRowsReader(z.array(z.array(z.tuple([z.int(), z.number()]))));
const readWeightVersions = readerOf(z.array(z.object({ version: z.coerce.string(), start: z.int(), end: z.int() })));

export function readNodes(wireNodes: JsonObject[], path: string, problems: Problems): TraceNode[] {
  // An empty tool list is not written, so beside a root that has one, a root without was given no tools.
  const rootsListTools = wireNodes.some((wire) => wire.parent == null && Array.isArray(wire.tools));
  return wireNodes.map((wire, nodeId) => {
    const nodePath = joinPath(path, nodeId);
    const node = outlineOf(wire) ?? readNode(wire, nodeId, nodePath, problems);
    if (rootsListTools && wire.parent == null && wire.tools == null) node.tools = [];
    node.parent = readParent(wireNodes, nodeId, nodePath, problems);
    return node;
  });
}

/** A row needs only a node's place in the tree. Without `sampled`, only the mask tells a reply from a prompt. */
const outlineOf = ({ sampled, token_ids }: JsonObject) =>
  typeof sampled === 'boolean' && isDeferred(token_ids) ? outlineNode(rawPrompt(''), sampled) : undefined;

function readNode(wire: JsonObject, nodeId: number, path: string, problems: Problems): TraceNode {
  const field = <T>(key: string, read: (value: unknown, path: string) => T) =>
    problems.optional(wire[key], (value) => read(value, joinPath(path, key)), nodeId);

  const tokenIds = decodeTokenIds(wire.token_ids ?? [], joinPath(path, 'token_ids'));
  const mask = field('mask', emptyOrOfLength(decodeFlags, tokenIds.length, 'token'));
  const values: TraceNode['values'] = {};
  for (const column of VALUE_COLUMNS) {
    const spread = field(COLUMN_KEYS[column], (value, columnPath) => readSampledColumn(value, columnPath, mask));
    if (spread) values[column] = spread;
  }
  return {
    parent: null,
    message: readChatMessage(wire.message, joinPath(path, 'message')),
    sampled: field('sampled', readBoolean) ?? countFlags(mask) > 0,
    timestamp: asNumber(wire.timestamp),
    tokenIds,
    mask,
    isContent: field('is_content', emptyOrOfLength(decodeFlags, tokenIds.length, 'token')),
    values,
    lossWeights: field('loss_weights', (streams, streamsPath) => {
      const read = emptyOrOfLength(decodeNumbers, tokenIds.length, 'token');
      const entries = Object.entries(decodeObject(streams, streamsPath)).flatMap(([name, stream]) => {
        const weights = problems.optional(stream, (value) => read(value, joinPath(streamsPath, name)), nodeId);
        return weights ? [[name, weights] as const] : [];
      });
      return entries.length ? Object.fromEntries(entries) : undefined;
    }),
    alternatives: field('top_logprobs', (value, at) => readAlternatives(value, at, mask)),
    tools: field('tools', listOf(readTool)),
    links: field('semantic_parents', readLinks),
    weightVersions: field('weight_versions', readWeightVersions),
  };
}

/** In this format an empty array means unknown. */
function emptyOrOfLength<T extends { length: number }>(
  read: Read<T>,
  length: number,
  noun: string,
): Read<T | undefined> {
  const readWhole = ofLength(read, length, noun);
  return (value, path) => (isEmptyArray(value) ? undefined : readWhole(value, path));
}

function readSampledColumn(value: unknown, path: string, mask: Uint8Array | undefined): Float64Array | undefined {
  if (!mask && Array.isArray(value) && value.length)
    throw new ShapeError(path, 'cannot be placed without a usable mask');
  if (isEmptyArray(value)) return undefined;
  const values = ofLength(decodeNumbers, countFlags(mask), 'sampled token')(value, path);
  return mask && spreadOverSampled(values, mask);
}

/** Our own addition to the format: for each sampled token, `[id, logprob]` pairs. */
function readAlternatives(value: unknown, path: string, mask: Uint8Array | undefined): TraceNode['alternatives'] {
  const rows = emptyOrOfLength(readAlternativeRows, countFlags(mask), 'sampled token')(value, path);
  let row = 0;
  return (
    rows &&
    Array.from(mask ?? [], (sampled) =>
      sampled ? rows[row++]?.map(([tokenId, logprob]) => ({ tokenId, logprob, text: '' })) : undefined,
    )
  );
}

/** A parent that does not come earlier is cut, which also breaks every cycle. */
function readParent(wireNodes: JsonObject[], nodeId: number, path: string, problems: Problems): number | null {
  const parent = wireNodes[nodeId]?.parent ?? null;
  if (parent === null) return null;
  if (typeof parent === 'number' && Number.isInteger(parent) && parent >= 0 && parent < nodeId) return parent;
  const message = `${explainBadParent(wireNodes, nodeId, parent)}. The node is shown as a root.`;
  problems.add(joinPath(path, 'parent'), message, nodeId);
  return null;
}

const LONGEST_CYCLE_SHOWN = 64;

function explainBadParent(wireNodes: JsonObject[], nodeId: number, parent: unknown): string {
  if (typeof parent !== 'number' || !wireNodes[parent]) return `${JSON.stringify(parent)} is not a node of this trace`;
  const chain = [nodeId];
  let next: number | undefined = parent;
  while (next !== undefined && next !== nodeId && chain.length < LONGEST_CYCLE_SHOWN) {
    chain.push(next);
    next = asNumber(wireNodes[next]?.parent);
  }
  if (next === nodeId) return `parents form a cycle (${[...chain, nodeId].join(' → ')})`;
  return `node ${parent} comes later, but a parent must come first`;
}
