import { sameItems } from '../../../support/bytes';
import { at, groupBy, memoised, sum } from '../../../support/lists';
import { count } from '../../../support/words';
import type { Vocabulary } from '../../../tokenizer/vocabulary';
import { markersOf } from '../../markers';
import { defineRule } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { hasPromptIds, tokenAt } from '../masks/sampled-span';
import { findStopFault } from './eos-count';

/** The most tokens looked at between the end of one turn and the start of the next. */
const LONGEST_GAP = 4;

interface Boundary {
  node: number;
  /** Of the marker that opens the turn. */
  offset: number;
  /** The ids since the stop token; undefined where the turn before was not closed. */
  gap?: number[];
  /** The sampled node that it directly follows. */
  reply?: number;
}

const openersOf = memoised((vocabulary: Vocabulary) =>
  [...markersOf(vocabulary)].flatMap(([id, marker]) => (marker === 'turn' ? id : [])),
);

function boundaryAt(input: RuleInput, node: number, offset: number): Boundary {
  const gap: number[] = [];
  let reply: number | undefined;
  for (let back = 1; back <= LONGEST_GAP + 1; back++) {
    const [holder, own] = tokenAt(input, node, offset - back);
    if (own < 0) break;
    if (holder.mask?.[own]) reply ??= input.trace.nodes.lastIndexOf(holder, node);
    const marker = input.markerAt(holder, own);
    if (marker === 'stop' || marker === 'end') return { node, offset, reply, gap: gap.reverse() };
    gap.push(holder.tokenIds[own] ?? -1);
  }
  return { node, offset, reply, gap: undefined };
}

function findBoundaries(input: RuleInput, vocabulary: Vocabulary): Boundary[] {
  const found: Boundary[] = [];
  const openers = openersOf(vocabulary);
  input.trace.nodes.forEach((node, id) => {
    if (!hasPromptIds(node) || node.hypothetical) return;
    const { tokenIds, mask, isContent } = node;
    const sampledFrom = node.sampled ? (mask?.indexOf(1) ?? -1) : -1;
    const promptEnd = sampledFrom < 0 ? tokenIds.length : sampledFrom;
    for (const opener of openers)
      for (let offset = 0; offset < promptEnd; offset++)
        if (tokenIds[offset] === opener && !isContent?.[offset]) found.push(boundaryAt(input, id, offset));
  });
  return found;
}

const sameGap = (left?: number[], right?: number[]) => (left && right ? sameItems(left, right) : left === right);

export const turnBoundaryMalformed = defineRule({
  id: 'turn-boundary-malformed',
  title: 'Turn joined with the wrong tokens',
  severity: 'warning',
  when:
    "The tokens between a reply and the next turn are not those between the rollout's other turns, " +
    'or the reply was never closed. Which stop token closes a turn may vary.',
  why: 'Later turns are sampled and trained in a format that the model will not see when it is served.',
  fix: 'When adding to sampled ids, also add what the template puts after the stop token. It is often a newline.',
  thresholds: {
    agreeing: {
      value: 2,
      about: 'How many other boundaries must agree on the usual tokens. Two is what a two-turn rollout has. Untuned.',
    },
  },
  lacks: ({ lacksIds, vocabulary, trace }) =>
    lacksIds ?? (vocabulary ? (trace.nodes.some(hasPromptIds) ? undefined : 'prompt ids') : 'a tokenizer'),
  *check(input, { agreeing }) {
    const { vocabulary, trace, replies } = input;
    if (!vocabulary || replies.length < 2) return;
    const boundaries = findBoundaries(input, vocabulary);
    const followsReply = boundaries.find(({ reply }) => reply !== undefined);
    if (boundaries.every(({ gap, reply }) => (!gap && reply === undefined) || sameGap(gap, followsReply?.gap))) return;
    const rendered = boundaries.filter(({ reply, gap }) => reply === undefined && gap);
    const [usual = []] = [...groupBy(rendered, ({ gap }) => String(gap)).values()].sort((a, b) => b.length - a.length);
    const expected = usual[0]?.gap;
    if (!expected || usual.length < agreeing) return;

    const malformed = boundaries.filter(({ reply, gap }) => {
      if (reply === undefined || sameGap(gap, expected)) return false;
      const before = replies.find(({ id }) => id === reply);
      return before && input.isSound(reply) && !before.node.missing && !findStopFault(input, before);
    });
    const [first] = malformed;
    if (!first) return;
    const show = (ids: number[]) => {
      const text = JSON.stringify(input.textOf({ ...at(trace.nodes, first.node), tokenIds: Int32Array.from(ids) }));
      return ids.length ? `${text} (#${ids.join(' ')})` : 'nothing';
    };
    const follows = trace.nodes.map(() => false);
    for (const { node } of malformed) follows[node] = true;
    for (const [id, { parent }] of trace.nodes.entries()) follows[id] ||= parent !== null && at(follows, parent);
    const found = first.gap
      ? `has ${show(first.gap)} after its stop token`
      : 'runs into the next turn with no stop token';
    yield {
      node: first.node,
      offset: first.offset,
      message:
        `The reply before this turn ${found}. Other turns have ${show(expected)} after theirs. ` +
        `This affects ${count(malformed.length, 'boundary', 'boundaries')}.`,
      tokens: sum(replies, ({ id }) => (follows[id] ? input.trained(id) : 0)),
    };
  },
});
