import { asNumber } from '../../../support/json';
import { sum } from '../../../support/lists';
import { count } from '../../../support/words';
import { endOf } from '../../../trace/graph';
import { countSampled } from '../../../trace/node';
import { defineRule } from '../../rule';
import type { RuleInput } from '../../rule-input';
import type { Reply } from '../masks/sampled-span';

const OTHER_ENDINGS = ['stop', 'stop_sequences', 'stop_token_ids', 'ignore_eos'];
const isSet = (value: unknown) => (Array.isArray(value) ? value.length > 0 : Boolean(value));

/** What is wrong with the way a reply ends, if anything. */
export function findStopFault(input: RuleInput, { id, node, call }: Reply) {
  const offset = node.mask?.lastIndexOf(1) ?? -1;
  if (offset < 0 || !call?.finishReason || call.error || node.missing || !input.isSound(id)) return undefined;
  const isStop = (each: number) => /^(stop|end)$/.test(input.markerAt(node, each) ?? '');
  const fault = (message: string) => ({ node: id, offset, message });
  const { sampling, usage, finishReason } = call;
  const sampled = countSampled(node);
  const cap = asNumber(sampling?.max_completion_tokens ?? sampling?.max_tokens) ?? Infinity;

  if (finishReason === 'length') {
    // A sampled stop token can land on the cap, but not beyond it.
    const limit = Math.min(cap > 0 ? cap : Infinity, usage?.completionTokens || Infinity);
    return isStop(offset) && sampled > limit
      ? fault(`The reply was cut at ${count(limit, 'token')}, but a trained ${input.quote(node, offset)} follows.`)
      : undefined;
  }
  if (finishReason !== 'stop' && finishReason !== 'tool_calls') return undefined;
  if (isStop(offset)) {
    return node.mask?.[offset - 1] && isStop(offset - 1) && !sampling?.ignore_eos
      ? fault(`The reply ends in two trained stop tokens: ${input.quote(node, offset - 1, offset + 1)}.`)
      : undefined;
  }
  // Servers often spell a stop token as nothing, so only a tokenizer can show that it is absent.
  const { vocabulary, model, trace } = input;
  const last = node.tokenIds[offset] ?? -1;
  if (!vocabulary?.has(last) || !sampling || OTHER_ENDINGS.some((field) => isSet(sampling[field]))) return undefined;
  const mayBeStop = vocabulary.isSpecial(last) && input.markerAt(node, offset) !== 'toolCallEnd';
  const wasCut = sampled >= cap || endOf(trace, id) >= (model.contextLength ?? Infinity);
  if (mayBeStop || wasCut || isStop(offset - 1)) return undefined;
  return fault(
    `The reply finished by itself, but its last trained token is ${input.quote(node, offset)}, not a stop token.`,
  );
}

export const eosCount = defineRule({
  id: 'eos-count',
  title: 'Stop token missing, doubled or made up',
  severity: 'warning',
  when:
    'A reply that finished by itself ends in no trained stop token or in two, or a reply that was cut has one added ' +
    'past its limit. A request with its own stop strings or ids may end without one.',
  why: 'The model learns when to stop from this one token. Without it replies grow, and a made-up one teaches it to break off.',
  fix: 'Train on the stop token that was sampled and on no other. If you add one to close a turn, turn its mask off.',
  lacks: ({ lacksText, replies }) =>
    lacksText ?? (replies.some(({ call }) => call?.finishReason) ? undefined : 'finish reasons'),
  *check(input) {
    const faults = input.replies.flatMap((reply) => findStopFault(input, reply) ?? []);
    const [first, ...others] = faults;
    if (!first) return;
    const more = others.length ? ` The ending is also wrong in ${count(others.length, 'later turn')}.` : '';
    const tokens = sum(faults, ({ node, offset }) => input.trained(node, offset, offset + 1));
    yield { ...first, message: first.message + more, tokens };
  },
});
