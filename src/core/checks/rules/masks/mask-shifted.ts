import { sum } from '../../../support/lists';
import { count } from '../../../support/words';
import { defineRule } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { describeProblem, isMaskLength } from './problems';
import { isCutByMask, lacksMask, type Reply, sampledStartByUsage, tokenAt } from './sampled-span';

/** How far each edge of the trained run lies after the same edge of the sampled one. */
type Shift = [start: number, end: number];

function shiftByTemplate(input: RuleInput, { id, node }: Reply, first: number, end: number): Shift {
  const marker = (offset: number) => input.markerAt(...tokenAt(input, id, offset));
  const text = (offset: number) => {
    const [holder, own] = tokenAt(input, id, offset);
    return input.textOf(holder, own, own + 1);
  };
  const isHeader = (offset: number) =>
    marker(offset) === 'turn' && /^(assistant|model)$/.test(text(offset + 1)) && text(offset + 2) === '\n';
  if (isHeader(first - 2)) return [-1, 0];
  if (!isCutByMask(node) || marker(end - 2) !== 'stop' || text(end - 1) !== '\n') return [0, 0];
  // A template may open the reasoning itself, which also puts one token after the header.
  return [Number(isHeader(first - 4) && marker(first - 1) !== 'think'), 1];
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
    const canPlace = !input.lacksText || input.replies.some(({ call }) => call?.usage);
    return lacksMask(input) ?? (canPlace ? undefined : 'usage or a tokenizer');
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
