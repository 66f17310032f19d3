import { sum } from '../../../support/lists';
import { count } from '../../../support/words';
import { turnOf } from '../../../template/profile';
import { defineRule } from '../../rule';
import { NO_TEMPLATE, type RuleInput } from '../../rule-input';
import { describeProblem, isMaskLength } from './problems';
import { isCutByMask, lacksMask, type Reply, sampledStartByUsage, tokenAt } from './sampled-span';

/** How far each edge of the trained run lies after the same edge of the sampled one. */
type Shift = [start: number, end: number];

/** In tokens. */
const LONGEST_HEADER = 6;

function shiftByTemplate(input: RuleInput, { id, node }: Reply, first: number, end: number): Shift {
  const marker = (offset: number) => input.markerAt(...tokenAt(input, id, offset));
  const text = (offset: number) => input.spellingAt(...tokenAt(input, id, offset));
  const turn = input.profile && turnOf(input.profile, 'assistant');
  if (!turn) return [0, 0];
  // A header of one token cannot show a shift: with that token trained, the mask covers the prompt.
  const endsHeader = (last: number) =>
    text(last) !== turn.open &&
    Boolean(turn.open) &&
    Array.from({ length: LONGEST_HEADER }, (_, back) => text(last - back))
      .reverse()
      .join('')
      .endsWith(turn.open);
  if (endsHeader(first)) return [-1, 0];
  const hasSeparator = /^\s+$/.test(text(end - 1)) && turn.close.endsWith(text(end - 1));
  if (!isCutByMask(node) || marker(end - 2) !== 'stop' || !hasSeparator) return [0, 0];
  // A template may open the reasoning itself, which also puts one token after the header.
  return [Number(endsHeader(first - 2) && marker(first - 1) !== 'think'), 1];
}

function shiftOf(input: RuleInput, reply: Reply, first: number, end: number): Shift {
  const start = sampledStartByUsage(input, reply);
  if (start === undefined) return shiftByTemplate(input, reply, first, end);
  return [first - start, end - reply.node.tokenIds.length];
}

function findShift(input: RuleInput, reply: Reply) {
  const { id, node } = reply;
  const first = node.mask?.indexOf(1) ?? -1;
  if (!node.mask || first < 0) return [];
  const end = node.mask.lastIndexOf(1) + 1;
  const [atStart, atEnd] = shiftOf(input, reply, first, end);
  if (Math.max(Math.abs(atStart), Math.abs(atEnd)) !== 1) return [];

  const quote = (offset: number) => input.quote(...tokenAt(input, id, offset));
  const edges = [
    atStart < 0 && `starts one token early, on the prompt's ${quote(first)}`,
    atStart > 0 && `starts one token late, leaving out the sampled ${quote(first - 1)}`,
    atEnd < 0 && `ends one token early, leaving out the sampled ${quote(end)}`,
    atEnd > 0 && `ends one token late, on the template's ${quote(end - 1)}`,
  ];
  const offset = atStart ? Math.max(0, Math.min(first, first - atStart)) : Math.min(end, end - atEnd);
  return { node: id, offset, message: `The mask ${edges.filter(Boolean).join(', and ')}.` };
}

export const maskShifted = defineRule({
  id: 'mask-shifted',
  title: 'Mask out of step with the ids',
  severity: 'error',
  when:
    "A mask is not as long as its ids, or an edge of a reply's mask misses the sampled tokens by one. " +
    'The sampled tokens are placed by the usage of the call, or else by the chat template. ' +
    'Masks are read as marking tokens, not predictions.',
  why: 'The loss takes in a token that the model never chose, or misses one that it did. A missed stop token is never learned.',
  fix: 'Store the mask unshifted, beside the ids. Shift both in one place, where the loss is computed.',
  spoils: true,
  lacks: (input) => {
    if (input.trace.problems.some(isMaskLength)) return undefined;
    const canPlace = input.profile || input.replies.some(({ call }) => call?.usage);
    return lacksMask(input) ?? (canPlace ? undefined : input.lacksText ? 'usage or a tokenizer' : NO_TEMPLATE);
  },
  *check(input) {
    for (const problem of input.trace.problems.filter(isMaskLength)) {
      const call = input.replies.find(({ id }) => id === problem.node)?.call;
      yield { node: problem.node, message: describeProblem(problem), tokens: call?.usage?.completionTokens ?? 0 };
    }
    const shifts = input.replies.flatMap((reply) => findShift(input, reply));
    const [first, ...others] = shifts;
    if (!first) return;
    for (const { node } of others) input.spoil(node);
    const more = others.length ? ` It is also off in ${count(others.length, 'later turn')}.` : '';
    yield { ...first, message: first.message + more, tokens: sum(shifts, ({ node }) => input.trained(node)) };
  },
});
