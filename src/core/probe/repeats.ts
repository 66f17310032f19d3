import type { JsonObject } from '../support/json';
import type { ProbeClient } from './client';
import { REPEAT } from './steps';

/** Two replies can differ under greedy decoding, when a GPU's rounding breaks a near tie. */
const DISTINCT_WHEN_SAMPLING = 3;
const FEWEST_REPEATS = 5;

async function repeat(client: ProbeClient, fields: JsonObject) {
  const texts: string[] = [];
  for (let sent = 0; sent < REPEAT.requests / 2 && new Set(texts).size < DISTINCT_WHEN_SAMPLING; sent++) {
    const reply = await client.ask(REPEAT, fields, client.nextTurn(), 0);
    if (reply) texts.push(reply.text);
  }
  const distinct = new Set(texts).size;
  return { varied: distinct >= DISTINCT_WHEN_SAMPLING, same: distinct === 1 && texts.length >= FEWEST_REPEATS };
}

/** All that text alone can show: whether the default temperature is greedy. Undefined if not even that. */
export async function isGreedyByRepeats(client: ProbeClient, neutral: JsonObject): Promise<boolean | undefined> {
  const unset = await repeat(client, { ...neutral, temperature: undefined });
  if (unset.varied) return false;
  // A confident model, a cache or a fixed seed would repeat itself at any temperature.
  return unset.same && 'temperature' in neutral && (await repeat(client, neutral)).varied ? true : undefined;
}
