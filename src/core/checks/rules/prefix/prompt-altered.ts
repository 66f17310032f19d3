import { commonPrefixLength } from '../../../support/bytes';
import { asArray } from '../../../support/json';
import { at } from '../../../support/lists';
import { count, integer } from '../../../support/words';
import { hasBrokenParent } from '../../../trace/fork-cause';
import { endOf, graphOf } from '../../../trace/graph';
import { Sequence } from '../../../trace/sequence';
import { defineRule } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { hasPromptIds, isCutByMask, type Reply } from '../masks/sampled-span';
import { imagesIn } from './image-placeholder-count';

const idsSent = ({ call }: Reply) => asArray(call?.sampling?.input_ids ?? call?.sampling?.prompt_token_ids);
const countedPrompt = ({ call }: Reply) => (call?.usage?.countedFromIds ? undefined : call?.usage?.promptTokens);

const comparable = ({ replies }: RuleInput) =>
  replies.filter(
    (reply) =>
      hasPromptIds(reply.node) &&
      reply.node.provenance?.promptIds !== 'derived' &&
      !isCutByMask(reply.node) &&
      (countedPrompt(reply) || idsSent(reply).length),
  );

function compareWithSent({ trace }: RuleInput, reply: Reply, length: number): string | undefined {
  const sent = idsSent(reply);
  if (!sent.length) return undefined;
  const echoed = new Sequence(trace, reply.id).tokenIds(0, length);
  const shared = commonPrefixLength<unknown>(sent, echoed);
  if (shared === sent.length && shared === length) return undefined;
  const cut = sent.length - length;
  if (cut > 0 && (shared === length || echoed.every((id, position) => id === sent[cut + position])))
    return `The server cut ${count(cut, 'token')} from the ${shared === length ? 'end' : 'start'} of the ${integer(sent.length)} sent.`;
  return `At position ${shared} the request has id ${sent[shared] ?? 'none'}, but the server used ${echoed[shared] ?? 'none'}.`;
}

function compareWithUsage({ trace }: RuleInput, reply: Reply, length: number): string | undefined {
  const counted = countedPrompt(reply);
  const { cachedTokens = 0, completionTokens = 0 } = reply.call?.usage ?? {};
  // APIs disagree on whether the prompt's count includes cached tokens.
  if (!counted || counted === length || Math.abs(counted - length) === cachedTokens) return undefined;
  // With the right total, it is the mask that puts the prompt's end elsewhere.
  if (counted + completionTokens === endOf(trace, reply.id)) return undefined;
  const difference = `${integer(Math.abs(counted - length))} ${counted < length ? 'fewer' : 'more'}`;
  return `The recorded prompt has ${count(length, 'id')}, but the server counted ${integer(counted)}: ${difference}.`;
}

export const promptAltered = defineRule({
  id: 'prompt-altered',
  title: 'Server read another prompt',
  severity: 'error',
  when:
    "The prompt ids in a request differ from those that came back, or the recorded prompt's length differs from the " +
    'count in usage. Cached tokens may be counted either way. Rollouts with images are not checked.',
  why: 'The reply was sampled from one context and is trained on another, so its logprobs cannot match.',
  fix: 'Make the server refuse a prompt that is too long instead of cutting it, and send ids that it will not encode again.',
  lacks(input) {
    if (!comparable(input).length) return input.lacksIds ?? 'prompt ids with usage';
    if (input.trace.nodes.some((_, id) => hasBrokenParent(input.trace, id))) return 'an unbroken chain of parents';
    return input.trace.nodes.some((node) => imagesIn(node).length) ? 'a prompt without images' : undefined;
  },
  *check(input) {
    const altered = comparable(input).flatMap((reply) => {
      const offset = reply.node.mask?.indexOf(1) ?? -1;
      if (offset < 0 || !input.isSound(reply.id)) return [];
      const length = at(graphOf(input.trace).starts, reply.id) + offset;
      const message = compareWithSent(input, reply, length) ?? compareWithUsage(input, reply, length);
      return message ? { node: reply.id, offset, message, tokens: input.trained(reply.id) } : [];
    });
    const [first, ...others] = altered;
    if (!first) return;
    for (const { tokens } of others) first.tokens += tokens;
    if (others.length) first.message += ` The prompt also differs in ${count(others.length, 'later call')}.`;
    yield first;
  },
});
