import { NEUTRAL, sameValue, withoutFloatNoise, writeValue } from '../../../sampling/fields';
import { asNumber } from '../../../support/json';
import { groupBy } from '../../../support/lists';
import type { ModelCall } from '../../../trace/trace';
import { defineRule } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { namesOf, sentValue } from './limits';
import { asOne } from './replies';

type Field = keyof typeof NEUTRAL;
const FIELDS = Object.keys(NEUTRAL) as Field[];
const IDLE_WHEN_GREEDY: Field[] = ['top_p', 'top_k', 'min_p'];

const addedByProxy = (call: ModelCall, field: Field) =>
  call.exchange?.proxy?.added.find((addition) => namesOf(field).includes(addition.field));

function defaultFor({ model: { defaults } }: RuleInput, call: ModelCall, field: Field) {
  const added = asNumber(addedByProxy(call, field)?.value);
  if (added !== undefined) return { value: added, from: "the proxy's sampling defaults" };
  const value = sentValue(call, field) === undefined ? defaults?.values[field] : undefined;
  return defaults && value !== undefined ? { value: withoutFloatNoise(value), from: defaults.from } : undefined;
}

function describeDefaults(input: RuleInput, call: ModelCall): string | undefined {
  const isGreedy = (sentValue(call, 'temperature') ?? defaultFor(input, call, 'temperature')?.value) === 0;
  const applied = FIELDS.flatMap((field) => {
    const found = isGreedy && IDLE_WHEN_GREEDY.includes(field) ? undefined : defaultFor(input, call, field);
    return found && !sameValue(field, found.value, NEUTRAL[field]) ? { ...found, field } : [];
  });
  if (!applied.length) return undefined;
  const bySource = [...groupBy(applied, ({ from }) => from)].map(
    ([from, own]) => `${own.map(({ field, value }) => `${field} ${writeValue(field, value)}`).join(', ')} from ${from}`,
  );
  return `The request left fields unset, and so got ${bySource.join(', and ')}.`;
}

export const samplingDefaultApplied = defineRule({
  id: 'sampling-default-applied',
  title: 'Sampling changed by a default',
  severity: 'warning',
  when: 'A request leaves temperature, top_p, top_k, min_p or a penalty unset, and the model, the server or the proxy fills in a value that changes the distribution. Cut-offs pass at temperature 0, where they do nothing.',
  why: 'The trainer takes the rollouts for samples of the whole policy, when they came from a narrower one.',
  fix: 'Set every sampling field in the request, the neutral ones too.',
  lacks({ trace: { calls }, model }) {
    if (!calls.some((call) => call.sampling)) return 'recorded sampling settings';
    const proxyAdded = calls.some((call) => call.exchange && FIELDS.some((field) => addedByProxy(call, field)));
    return model.defaults || proxyAdded ? undefined : "the server's defaults";
  },
  check(input) {
    const all = input.replies.flatMap(({ id, call }) => {
      const message = call?.sampling && describeDefaults(input, call);
      return message ? { node: id, call: input.trace.calls.indexOf(call), message, tokens: input.trained(id) } : [];
    });
    return [...groupBy(all, ({ message }) => message).values()].flatMap(asOne);
  },
});
