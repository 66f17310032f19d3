import { count } from '../../../support/words';
import { whyUntrained } from '../../../trace/graph';
import { withIdsAdvice } from '../../../trace/missing-ids';
import { countSampled } from '../../../trace/node';
import type { ModelCall } from '../../../trace/trace';
import { defineRule } from '../../rule';
import { isMaskLength } from './problems';

function describeRequest(call: ModelCall | undefined): string {
  const request = call?.exchange?.request ?? call?.sampling;
  if (!request) return '';
  return ` The recorded request ${request.logprobs ? 'asks' : 'does not ask'} for logprobs.`;
}

export const nothingTrained = defineRule({
  id: 'nothing-trained',
  title: 'Training rollout with nothing to train on',
  severity: 'error',
  when:
    'A rollout that the run marks for training has replies, but no ids or no token with its mask on. ' +
    'Evaluations, judges and failed rollouts pass.',
  why: "It costs sampling time and moves its group's baseline, yet gives no gradient.",
  fix: 'Ask for token ids and logprobs in every request, and check that no gateway drops them.',
  lacks({ trace }) {
    if (trace.episode.split === undefined) return 'a run that says whether it trains';
    // A log of text, such as verl's, says nothing of the ids that its trainer had.
    const isTextLog = trace.nodes.every((node) => node.provenance?.promptIds === 'unknown' && !node.tokenIds.length);
    return isTextLog ? 'a format that keeps token ids' : undefined;
  },
  *check({ trace, replies }) {
    const [first] = replies;
    if (!first || trace.episode.split === 'eval' || whyUntrained(trace) || trace.problems.some(isMaskLength)) return;
    if (trace.nodes.some((node) => countSampled(node) > 0)) return;
    const found = replies.some(({ node }) => node.tokenIds.length)
      ? 'the mask is off for every token.'
      : `${withIdsAdvice('no token ids', trace)}.${describeRequest(first.call)}`;
    const message = `This training rollout has ${count(replies.length, 'reply', 'replies')}, but ${found}`;
    yield { node: first.id, message, tokens: 0 };
  },
});
