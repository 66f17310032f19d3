import { engineOf } from '../engines';
import { logprobFields } from '../engines/engine';
import type { Stage } from '../sampling/sampler';
import type { JsonObject } from '../support/json';
import { type Calibration, calibrate, FILTERS, leaving } from './calibration';
import { ProbeClient, type ProbeOptions } from './client';
import { cannotTell } from './estimate';
import { filterFromDraws, isCutWhenNeutral } from './filters-from-draws';
import { listsEndWhenNeutral, minPFromLists, topKFromLists, topPFromLists } from './filters-from-lists';
import { findLogprobKind } from './logprob-kind';
import { negotiate } from './negotiate';
import { type Pair, pairUp } from './pairs';
import { isGreedyByRepeats } from './repeats';
import { tookTheBest } from './reply';
import type { ProbeResult, ProbeTarget } from './result';
import { KIND, PAIRS, SWITCHED_KIND } from './steps';
import { checkGreedy, temperatureFromDraws, temperatureFromGaps } from './temperature';

type Measured = Pick<ProbeResult, 'fields' | 'greedy'>;

const ENOUGH_PAIRS = 32;
const NEARLY_GREEDY = 0.2;

/** Measures what a server uses for the sampling fields that a request leaves unset, from its replies alone. */
export async function probeSampling(target: ProbeTarget, options: ProbeOptions = {}): Promise<ProbeResult> {
  const client = new ProbeClient(target, options);
  const { neutral, listLength } = await negotiate(client, target);
  const ordinary = { ...neutral, ...logprobFields(listLength ?? 0) };
  const logprobs = listLength === undefined ? 'absent' : await findLogprobKind(client, KIND, ordinary);
  const finish = (findings: Measured, kind = logprobs) => ({ logprobs: kind, ...findings, spent: client.spent });
  const fromText = async (reason: string, kind = logprobs) => finish(await measureText(client, neutral, reason), kind);
  if (logprobs === 'absent') return fromText('this route gives no logprobs');
  if (logprobs === 'unknown') return fromText('what the logprobs mean could not be found');

  const { processedLogprobFields } = engineOf(target.engine).sampling;
  const switched = { ...ordinary, ...processedLogprobFields };
  const calibration =
    processedLogprobFields && (await findLogprobKind(client, SWITCHED_KIND, switched)) === 'processed'
      ? await calibrate(client, 'processed', switched)
      : await calibrate(client, logprobs, ordinary);
  if (!calibration.control.length || !calibration.hotControl.length) {
    return fromText(`requests with neutral settings failed (${client.refusal})`);
  }
  if ([...calibration.control, ...calibration.hotControl].every(tookTheBest)) {
    return fromText('no setting made the server sample any token but the best');
  }
  // Logprobs that ignore a temperature are not shown to be raw if the sampler ignores it too.
  if (!calibration.obeyed.has('temperature')) {
    return fromText('temperature 0 did not pick the best token, so it is ignored or a penalty stays on', 'unknown');
  }
  return finish(await measure(distrustingNeutral(calibration), ordinary));
}

/** A filter that still cuts at its neutral value is no more use than one that is ignored. */
function distrustingNeutral(calibration: Calibration): Calibration {
  const stuck = FILTERS.filter((filter) =>
    calibration.kind === 'processed' ? listsEndWhenNeutral(calibration) : isCutWhenNeutral(calibration, filter),
  );
  const obeyed = new Set(calibration.obeyed);
  // A cut by rank or by ratio can pass for one by mass, and no server takes a top_p of 1 for unset.
  for (const filter of stuck) if (filter !== 'top_p') obeyed.delete(filter);
  return { ...calibration, obeyed };
}

async function measure(calibration: Calibration, ordinary: JsonObject): Promise<Measured> {
  const check = await checkGreedy(calibration, ordinary);
  const showsCuts = calibration.kind === 'processed';
  const pairs = await collectPairs(
    calibration,
    showsCuts ? ['temperature', 'top_p', 'min_p'] : calibration.kind === 'scaled' ? ['temperature'] : [],
  );
  const temperature =
    calibration.kind === 'raw'
      ? await temperatureFromDraws(calibration, check)
      : temperatureFromGaps(pairs.temperature, check);
  const fields = {
    temperature,
    top_k: await (showsCuts ? topKFromLists(calibration) : filterFromDraws(calibration, 'top_k')),
    top_p: showsCuts ? topPFromLists(calibration, pairs.top_p) : await filterFromDraws(calibration, 'top_p'),
    min_p: showsCuts ? minPFromLists(calibration, pairs.min_p) : await filterFromDraws(calibration, 'min_p'),
  };
  if (temperature.low === 0 && (temperature.high ?? Infinity) <= NEARLY_GREEDY) return { fields, greedy: true };
  return check.departed || temperature.value ? { fields, greedy: false } : { fields };
}

/** Reads each prompt once with neutral settings, and once more for each field with that field unset. */
async function collectPairs(calibration: Calibration, stages: Stage[]): Promise<Record<Stage, Pair[]>> {
  const { client } = calibration;
  const pairs: Record<Stage, Pair[]> = { temperature: [], top_k: [], top_p: [], min_p: [] };
  let wanted = stages;
  while (wanted.length && client.left(PAIRS) > wanted.length) {
    const turn = client.nextTurn();
    const reference = await client.ask(PAIRS, calibration.fields, turn);
    if (!reference?.whole) continue;
    for (const stage of wanted) {
      pairs[stage].push(...pairUp(reference, await client.ask(PAIRS, leaving(calibration, stage), turn)));
    }
    wanted = wanted.filter(
      (stage) => pairs[stage].length < (stage === 'temperature' ? ENOUGH_PAIRS / 2 : ENOUGH_PAIRS),
    );
  }
  return pairs;
}

async function measureText(client: ProbeClient, neutral: JsonObject, reason: string): Promise<Measured> {
  const greedy = await isGreedyByRepeats(client, neutral);
  const untold = cannotTell(reason);
  const fields = { temperature: untold, top_k: untold, top_p: untold, min_p: untold };
  if (greedy === undefined) return { fields };
  const seen = greedy
    ? 'Greedy, or close to it: replies were identical with it unset and differed at temperature 1'
    : 'Not greedy: repeated replies differed';
  return { fields: { ...fields, temperature: { method: `${seen}; no figure, as ${reason}.` } }, greedy };
}
