import { sum } from '../../../support/lists';
import { count } from '../../../support/words';
import { childrenOf } from '../../../trace/graph';
import { countFlags, countSampled, type TraceNode } from '../../../trace/node';
import { defineRule } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { lacksMask, type Reply, sampledStartByUsage } from './sampled-span';

/** The one token that a shifted mask pushes over the edge of a neighbouring reply. */
function isSpill(input: RuleInput, id: number, node: TraceNode): boolean {
  if (countSampled(node) !== 1) return false;
  if (node.mask?.[0] && node.parent !== null) return !input.isSound(node.parent);
  return node.mask?.at(-1) === 1 && !childrenOf(input.trace, id).every(input.isSound);
}

/** Without usage, a mask that opens on the marker of a new turn has taken in at least that marker. */
function promptEndIn(input: RuleInput, reply: Reply, first: number): number {
  const opensTurn =
    /^(turn|handover)$/.test(input.markerAt(reply.node, first) ?? '') && reply.node.tokenIds.length > first + 1;
  return sampledStartByUsage(input, reply) ?? first + Number(opensTurn);
}

function coveredInput(input: RuleInput) {
  const replies = new Map(input.replies.map((reply) => [reply.id, reply]));
  return input.trace.nodes.flatMap((node, id) => {
    const offset = node.mask?.indexOf(1) ?? -1;
    if (!node.mask || offset < 0 || node.hypothetical || !input.isSound(id)) return [];
    const { role } = node.message;
    const reply = role === 'assistant' ? replies.get(id) : undefined;
    if (!reply && (node.lossWeights || isSpill(input, id, node))) return [];
    const end = reply ? promptEndIn(input, reply, offset) : node.mask.lastIndexOf(1) + 1;
    if (end <= offset) return [];
    const part = reply ? 'the generation prompt' : `the prompt's ${role} message`;
    const covered = count(countFlags(node.mask.subarray(offset, end)), 'token');
    const message = `The mask is on for ${covered} of ${part}: ${input.quote(node, offset, end)}.`;
    return { node: id, offset, end, message };
  });
}

export const maskCoversInput = defineRule({
  id: 'mask-covers-input',
  title: 'Trained tokens in the prompt',
  severity: 'error',
  when:
    'The mask is on in a message that the model did not write, or in the header before its reply. ' +
    'Messages with their own loss weights pass. Data with neither logprobs nor usage may be for SFT, and is not checked.',
  why: 'The model is rewarded for text that it only read. It learns to make up tool results and user turns.',
  fix: 'Write zeros to the mask at the moment that prompt or tool tokens are added.',
  spoils: true,
  lacks: (input) =>
    lacksMask(input) ??
    (input.replies.some(({ node, call }) => node.values.logprobs || call?.usage) ? undefined : 'logprobs or usage'),
  *check(input) {
    const covered = coveredInput(input);
    const [first, ...others] = covered;
    if (!first) return;
    for (const { node } of others) input.spoil(node);
    const more = others.length ? ` It also covers input in ${count(others.length, 'later message')}.` : '';
    const tokens = sum(covered, ({ node, offset, end }) => input.trained(node, offset, end));
    yield { ...first, message: first.message + more, tokens };
  },
});
