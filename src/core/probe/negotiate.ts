import { engineOf } from '../engines';
import { logprobFields } from '../engines/engine';
import { protocolOf } from '../protocols';
import { NEUTRAL, OTHER_NAMES, type SamplingField } from '../sampling/fields';
import type { JsonObject } from '../support/json';
import type { ProbeClient } from './client';
import type { ProbeTarget } from './result';
import { NEGOTIATE } from './steps';

/** Longer lists show a larger top_k. Many servers stop at 20, and some at 5. */
const LIST_LENGTHS = [100, 20, 5, 0];

/** What this server lets a request say. */
export interface AcceptedFields {
  /** Every sampling field that it accepts, at its neutral value. */
  neutral: JsonObject;
  /** How many alternatives may be asked for. Absent if logprobs are refused. */
  listLength?: number;
}

export async function negotiate(client: ProbeClient, target: ProbeTarget): Promise<AcceptedFields> {
  const { lengthFields = [], takesTokenFields } = protocolOf(target.protocol);
  const accepts = async (fields: JsonObject) => (await client.ask(NEGOTIATE, fields)) !== undefined;
  if (!(await accepts({}))) {
    const { refusal } = client;
    client.lengthField = lengthFields.find((name) => refusal.includes(name)) ?? client.lengthField;
    if (!(await accepts({}))) throw new Error(`The server refused a request with no sampling fields (${refusal}).`);
  }
  if (!takesTokenFields) return { neutral: (await accepts({ temperature: 1 })) ? { temperature: 1 } : {} };

  let listLength: number | undefined;
  for (const length of LIST_LENGTHS) listLength ??= (await accepts(logprobFields(length))) ? length : undefined;
  client.seeded = await accepts({ seed: 1 });

  const { sampling, spellings } = engineOf(target.engine, target.gateway);
  const wanted = Object.fromEntries(
    Object.entries({ ...NEUTRAL, top_k: sampling.topKOff })
      .filter(([field]) => !sampling.drops?.includes(field as SamplingField))
      .map(([field, value]) => [spellings?.[field] ?? field, value]),
  );
  const neutral: JsonObject = (await accepts(wanted)) ? { ...wanted } : {};
  const offer = async (name: string, value: number) => {
    if (!(name in neutral) && (await accepts({ [name]: value }))) neutral[name] = value;
  };
  for (const [name, value] of Object.entries(wanted)) await offer(name, value);
  // The profile may be the wrong one, as for a gateway in front of an unknown engine.
  if ('top_k' in wanted) await offer('top_k', sampling.topKOff === 0 ? -1 : 0);
  for (const name of OTHER_NAMES.repetition_penalty ?? []) await offer(name, NEUTRAL.repetition_penalty);
  return { neutral, listLength };
}
