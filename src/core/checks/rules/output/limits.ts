import { OTHER_NAMES, type SamplingField } from '../../../sampling/fields';
import { asNumber, dig } from '../../../support/json';
import { count, integer } from '../../../support/words';
import { countSampled } from '../../../trace/node';
import type { ModelCall } from '../../../trace/trace';
import type { RuleInput } from '../../rule-input';

export const namesOf = (field: SamplingField) => [field, ...(OTHER_NAMES[field] ?? [])];

/** Logs of a client's arguments keep the fields that it does not know under `extra_body`. */
export function sentValue({ sampling }: ModelCall, field: SamplingField): unknown {
  for (const name of sampling ? namesOf(field) : []) {
    const value = sampling?.[name] ?? dig(sampling?.extra_body, name);
    if (value != null) return value;
  }
  return undefined;
}

export const ignoresEos = (call: ModelCall | undefined) =>
  Boolean(call?.sampling?.ignore_eos || dig(call?.sampling, 'extra_body', 'ignore_eos'));

export const tokenCap = ({ model }: RuleInput, call: ModelCall) =>
  asNumber(call.sampling?.max_completion_tokens ?? sentValue(call, 'max_tokens')) ??
  (call.sampling && model.defaults?.values.max_tokens);

export function completionLength({ trace }: RuleInput, { usage, node }: ModelCall): number {
  const reply = node === undefined ? undefined : trace.nodes[node];
  return usage?.completionTokens ?? (reply ? countSampled(reply) : 0);
}

/** Says which limit a reply used up. A reply that is longer than a limit was plainly not held to it. */
export function limitReached(input: RuleInput, call: ModelCall): string | undefined {
  const length = completionLength(input, call);
  if (!length) return undefined;
  if (length === tokenCap(input, call)) return `The reply used all ${count(length, 'token')} allowed`;
  const { contextLength } = input.model;
  const prompt = call.usage?.promptTokens;
  if (contextLength === undefined || prompt === undefined) return undefined;
  // Some engines keep one position free.
  const room = contextLength - prompt - length;
  return room === 0 || room === 1
    ? `The prompt (${integer(prompt)}) and the reply (${integer(length)}) fill the context of ${count(contextLength, 'token')}`
    : undefined;
}
