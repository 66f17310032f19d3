import { STAGES, type Stage } from '../sampling/sampler';
import type { JsonObject } from '../support/json';
import { sum } from '../support/lists';
import type { ProbeClient } from './client';
import { largest, RISK } from './estimate';
import { TIGHTEST } from './logprob-kind';
import { type Draw, gapOf, lastListed, tookTheBest } from './reply';
import { CONTROL, HOT_CONTROL, OBEDIENCE } from './steps';

/** High enough to reach far down a ranking, and the most that vLLM and SMG accept. */
export const HOT = 2;

export type Filter = Exclude<Stage, 'temperature'>;
export const FILTERS = ['top_k', 'top_p', 'min_p'] as const satisfies Filter[];

/** A server made ready for measuring: how to read it, how it samples when told to be neutral, and what it obeys. */
export interface Calibration {
  client: ProbeClient;
  kind: 'raw' | 'scaled' | 'processed';
  /** Neutral sampling fields, and those that ask for logprobs of this kind. */
  fields: JsonObject;
  /** Draws under neutral settings, at temperature 1 and at `HOT`. */
  control: Draw[];
  hotControl: Draw[];
  /** Fields that were seen to take effect. Any other may stay at its default whatever a request says. */
  obeyed: Set<Stage>;
}

export async function calibrate(
  client: ProbeClient,
  kind: Calibration['kind'],
  fields: JsonObject,
): Promise<Calibration> {
  const hotControl = await client.collect(HOT_CONTROL, { ...fields, temperature: HOT }, (draws) => draws.length >= 64);
  const control = await client.collect(CONTROL, fields, (draws) => kind === 'processed' && draws.length >= 64);
  const calibration: Calibration = { client, kind, fields, control, hotControl, obeyed: new Set() };
  for (const stage of STAGES) if (stage in fields && (await obeys(calibration, stage))) calibration.obeyed.add(stage);
  return calibration;
}

/** Sends the field's tightest value, and looks for anything but the best token. */
async function obeys(calibration: Calibration, stage: Stage): Promise<boolean> {
  const { client, kind, fields } = calibration;
  // Logprobs that follow the temperature have shown this already.
  if (stage === 'temperature' && kind !== 'raw') return true;
  const isProven = (draws: Draw[]) => {
    // At temperature 0 this also finds a penalty that stays on and reorders tokens, which takes some text to show.
    if (stage === 'temperature') return draws.length >= 64;
    if (kind !== 'processed') return logChanceOfOnlyTheBest(calibration, draws, HOT, kind !== 'raw') < Math.log(RISK);
    return draws.length >= 8 && draws.every((draw) => gapOf(draw, lastListed(draw).logprob) === 0);
  };
  const draws = await client.collect(
    OBEDIENCE,
    { ...fields, temperature: HOT, [stage]: TIGHTEST[stage] },
    (sofar) => !sofar.every(tookTheBest) || isProven(sofar),
    stage === 'temperature' ? 3 : 4,
  );
  return draws.length > 0 && draws.every(tookTheBest) && (stage === 'temperature' || isProven(draws));
}

/**
 * An upper limit on the log chance that sampling at `temperature` takes the best token at every one of these draws.
 * Only a runner-up within the control's reach counts against that, since a filter may have stayed on.
 */
export function logChanceOfOnlyTheBest(
  calibration: Calibration,
  draws: Draw[],
  temperature: number,
  isScaled = false,
): number {
  const reach = largest(calibration.control.map((draw) => gapOf(draw))) * Math.min(temperature, 1);
  return -sum(draws, (draw) => {
    const runnerUp = draw.listed[1];
    const gap = runnerUp ? gapOf(draw, runnerUp.logprob) * (isScaled ? temperature : 1) : 0;
    return gap > 0 && gap <= reach ? Math.log1p(Math.exp(-gap / temperature)) : 0;
  });
}

/** The other filters that cannot be switched off, and so could be the cause of a cut. */
export const rivalsOf = ({ obeyed }: Calibration, filter?: Filter) =>
  FILTERS.filter((other) => other !== filter && !obeyed.has(other));

export const leaving = ({ fields }: Calibration, unset: Stage): JsonObject => ({ ...fields, [unset]: undefined });

export const notSwitchedOff = (filters: Filter[]) => `${filters.join(' and ')} could not be switched off`;
