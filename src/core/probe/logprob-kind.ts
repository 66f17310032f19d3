import type { JsonObject } from '../support/json';
import type { ProbeClient } from './client';
import { median } from './estimate';
import { pairUp, temperatureRatios } from './pairs';
import { gapOf, lastListed } from './reply';
import type { ProbeResult } from './result';
import type { ProbeStep } from './steps';

/** Values that leave only the best token. */
export const TIGHTEST = { temperature: 0, top_k: 1, top_p: 1e-6, min_p: 1 } as const;

const LOWER_TEMPERATURE = 0.5;
const isNear = (ratio: number, expected: number) => Math.abs(ratio / expected - 1) < 0.15;

/** `fields` are the neutral ones, with those that ask for logprobs. */
export async function findLogprobKind(
  client: ProbeClient,
  step: ProbeStep,
  fields: JsonObject,
): Promise<ProbeResult['logprobs']> {
  let ratios: number[] = [];
  // One request is kept for the question of truncation.
  while (!ratios.length && client.left(step) > 2) {
    const turn = client.nextTurn();
    const reference = await client.ask(step, fields, turn);
    if (reference && !reference.hasLogprobs && reference.text) return 'absent';
    if (!reference || !('temperature' in fields)) continue;
    const cooler = await client.ask(step, { ...fields, temperature: LOWER_TEMPERATURE }, turn);
    ratios = temperatureRatios(pairUp(reference, cooler));
  }
  if (isNear(median(ratios), 1)) return 'raw';
  if (!isNear(median(ratios), LOWER_TEMPERATURE)) return 'unknown';

  // Whichever filter the server obeys will do.
  const filters = Object.entries(TIGHTEST).filter(([name]) => name !== 'temperature' && name in fields);
  if (!filters.length) return 'unknown';
  const draws = await client.collect(step, { ...fields, ...Object.fromEntries(filters) }, () => true);
  if (!draws.length) return 'unknown';
  return draws.every((draw) => gapOf(draw, lastListed(draw).logprob) === 0) ? 'processed' : 'scaled';
}
