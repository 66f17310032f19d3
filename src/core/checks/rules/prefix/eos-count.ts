import { asNumber } from '../../../support/json';
import { memoised, sum } from '../../../support/lists';
import { count } from '../../../support/words';
import { isStop as stops } from '../../../template/recognise';
import { childrenOf, endOf } from '../../../trace/graph';
import { countSampled } from '../../../trace/node';
import { defineRule } from '../../rule';
import type { RuleInput } from '../../rule-input';
import type { Reply } from '../masks/sampled-span';

const OTHER_ENDINGS = ['stop', 'stop_sequences', 'stop_token_ids', 'ignore_eos'];
const isSet = (value: unknown) => (Array.isArray(value) ? value.length > 0 : Boolean(value));

const mayEndEarly = ({ call }: Reply) =>
  call?.finishReason === 'length' || OTHER_ENDINGS.some((field) => isSet(call?.sampling?.[field]));

/** How a reply ends: its last trained token if that is a stop, and else the untrained token after it. */
function endingOf(input: RuleInput, reply: Reply) {
  const { id, node } = reply;
  const last = node.mask?.lastIndexOf(1) ?? -1;
  const isTrained = stops(input.markerAt(node, last));
  let [holder, offset] = [id, isTrained ? last : last + 1];
  while (offset === input.trace.nodes[holder]?.tokenIds.length)
    [holder, offset] = [childrenOf(input.trace, holder)[0] ?? -1, 0];
  const own = input.trace.nodes[holder];
  const marker = own && last >= 0 ? input.markerAt(own, offset) : undefined;
  return own && stops(marker)
    ? { reply, isTrained, marker, text: input.spellingAt(own, offset), node: holder, offset }
    : [];
}

/**
 * By reply, a stop token that the mask leaves out. A cut reply is rightly closed with an untrained one, so where no
 * finish reason tells the two apart, the token must be untrained at every join.
 */
const untrainedStops = memoised((input: RuleInput) => {
  const endings = input.replies.flatMap((reply) => endingOf(input, reply));
  const joins = endings.filter(({ reply }) => reply !== input.replies.at(-1));
  const faults = endings.filter(({ reply, isTrained, marker, text }) => {
    if (isTrained || mayEndEarly(reply)) return false;
    if (reply.call?.finishReason) return /^(stop|tool_calls)$/.test(reply.call.finishReason);
    if (marker === 'handover') return !joins.some((other) => other.isTrained && other.text === text);
    return endings.length > 1 && !endings.some((other) => other.isTrained);
  });
  return new Map(
    faults.map(({ reply, marker, text, node, offset }) => {
      const why = marker === 'handover' ? ' It also opens the next turn, but it is the model that samples it.' : '';
      const message = `The reply's stop token ${JSON.stringify(text)} is untrained.${why}`;
      return [reply.id, { node, offset, message, reply: reply.id }];
    }),
  );
});

/** What is wrong with the way a reply ends, if anything. */
export function findStopFault(input: RuleInput, reply: Reply) {
  const { id, node, call } = reply;
  const offset = node.mask?.lastIndexOf(1) ?? -1;
  if (offset < 0 || call?.error || node.missing || !input.isSound(id)) return undefined;
  const untrained = untrainedStops(input).get(id);
  if (untrained) return untrained;
  if (!call?.finishReason) return undefined;
  const isStop = (each: number) => stops(input.markerAt(node, each));
  const fault = (message: string) => ({ node: id, offset, message, reply: id });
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
  const isLikeOthers = sampling || untrainedStops(input).size;
  if (!vocabulary?.has(last) || !isLikeOthers || mayEndEarly(reply)) return undefined;
  const mayBeStop = vocabulary.isSpecial(last) && input.markerAt(node, offset) !== 'toolCallEnd';
  const wasCut = sampled >= cap || endOf(trace, id) >= (model.contextLength ?? Infinity);
  if (mayBeStop || wasCut || isStop(offset - 1)) return undefined;
  return fault(
    `The reply finished by itself, but its last trained token is ${input.quote(node, offset)}, not a stop token.`,
  );
}

export const eosCount = defineRule({
  id: 'eos-count',
  title: 'Stop token untrained, doubled or made up',
  severity: 'warning',
  when:
    'A reply that finished by itself ends in no trained stop token or in two, or a reply that was cut has one added ' +
    "past its limit. In GLM and Gemma 4 the stop token may be the next turn's opener, which counts as the reply's. " +
    'A request with its own stop strings or ids may end without one.',
  why: 'The model learns when to stop from this one token. Without it replies grow, and a made-up one teaches it to break off.',
  fix: 'Keep the stop token that was sampled, with its mask on, and remove any that is added after it. Only a reply that has none, because it was cut, needs a closer added, with its mask off.',
  lacks: ({ lacksFamily, replies }) =>
    lacksFamily ?? (replies.length > 1 || replies[0]?.call?.finishReason ? undefined : 'finish reasons'),
  *check(input) {
    const faults = input.replies.flatMap((reply) => findStopFault(input, reply) ?? []);
    const [first, ...others] = faults;
    if (!first) return;
    const isEveryTurn = untrainedStops(input).size && faults.length === input.replies.length;
    const more = isEveryTurn
      ? ' The stop token of every turn is untrained.'
      : ` The ending is also wrong in ${count(others.length, 'later turn')}.`;
    const tokens = sum(faults, ({ reply }) => Math.min(1, input.trained(reply)));
    yield { node: first.node, offset: first.offset, message: first.message + (others.length ? more : ''), tokens };
  },
});
