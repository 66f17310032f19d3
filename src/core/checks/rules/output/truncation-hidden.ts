import { tryParseJson } from '../../../support/json';
import { sum } from '../../../support/lists';
import { count, integer } from '../../../support/words';
import { isStop } from '../../../template/recognise';
import { tokenBytes } from '../../../text/clusters';
import type { TraceNode } from '../../../trace/node';
import { defineRule } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { completionLength, limitReached, tokenCap } from './limits';

function lastTokenKind(input: RuleInput, node: TraceNode, last: number): 'stop' | 'ordinary' | 'unknown' {
  const marker = input.markerAt(node, last);
  const bytes = tokenBytes(node, last, input.vocabulary);
  // A control token that we do not know may be this model's stop, and llama.cpp gives its stop no bytes.
  const mayStop = input.vocabulary?.isSpecial(node.tokenIds[last] ?? -1) || bytes?.length === 0;
  if (marker ? isStop(marker) : mayStop) return 'stop';
  return !bytes || node.missing?.gaps.some(({ offset }) => offset > last) ? 'unknown' : 'ordinary';
}

export const truncationHidden = defineRule({
  id: 'truncation-hidden',
  title: 'Replies cut by a limit',
  severity: 'error',
  when: 'A reply uses up `max_tokens` or the context, yet is reported as finished. It passes if its last token is a stop token, and is a warning if that cannot be told. A step in which many rollouts openly hit a token or turn limit is also a warning.',
  why: 'A truncated reply is rewarded as the answer that the model meant to give, and filters for overlong rollouts miss it. Many truncated rollouts turn the reward into a length penalty.',
  fix: "Keep the engine's `length` reason through every parser and adapter. If many rollouts are cut, raise the limit.",
  thresholds: {
    share: { value: 0.25, about: "The share of a step's rollouts that must hit a limit. Untuned." },
    rollouts: {
      value: 32,
      about:
        'The fewest rollouts that a step needs for its share to be judged. By the binomial, a true rate of 10% passes for 25% in about 1 step of 85 at this size.',
    },
  },
  spoils: true,
  lacks(input) {
    const finished = input.trace.calls.filter((call) => call.finishReason && completionLength(input, call));
    if (!finished.length) return 'finish reasons and token counts';
    return input.model.contextLength || finished.some((call) => tokenCap(input, call)) ? undefined : 'a token limit';
  },
  *check(input) {
    for (const { id, node, call } of input.replies) {
      if (call?.finishReason !== 'stop' && call?.finishReason !== 'tool_calls') continue;
      const limit = limitReached(input, call);
      if (!limit) continue;
      const last = node.mask?.lastIndexOf(1) ?? -1;
      const kind = lastTokenKind(input, node, last);
      if (kind === 'stop') continue;
      const written = node.message.toolCalls?.at(-1)?.arguments;
      const isBroken = !!written && tryParseJson(written) === undefined;
      const hasStopStrings = [call.sampling?.stop, call.sampling?.stop_sequences, call.sampling?.stop_token_ids]
        .flat()
        .some(Boolean);
      const isSure = isBroken || (kind === 'ordinary' && !hasStopStrings);
      const sentences = [
        `${limit}, yet its finish reason is "${call.finishReason}".`,
        kind === 'ordinary' && `Its last token is ${input.quote(node, last)}.`,
        !isSure && 'It may have stopped by itself just there.',
        written && `The tool arguments ${isBroken ? 'do not parse' : 'parse, but the server may have closed them'}.`,
      ];
      yield {
        node: id,
        offset: last < 0 ? undefined : last,
        call: input.trace.calls.indexOf(call),
        frame: call.exchange?.faults.find(({ rule }) => rule === 'finish-reason-mismatch')?.frame,
        severity: isSure ? 'error' : 'warning',
        message: sentences.filter(Boolean).join(' '),
        tokens: input.trained(id),
      };
    }
  },
  *checkStep({ step, rollouts }, thresholds) {
    const own = rollouts.filter(({ trainable }) => trainable);
    const cut = own.filter(({ truncated }) => truncated);
    const [first, ...others] = cut;
    if (!first || own.length < thresholds.rollouts || cut.length < own.length * thresholds.share) return;
    const percent = Math.round((100 * cut.length) / own.length);
    yield {
      trace: first.id,
      also: others.map(({ id }) => id),
      severity: 'warning',
      message: `${integer(cut.length)} of ${count(own.length, 'rollout')}${step === undefined ? '' : ` in step ${step}`} (${percent}%) hit a token or turn limit.`,
      tokens: sum(cut, ({ trained }) => trained),
    };
  },
});
