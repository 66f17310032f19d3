import { count, decimal, integer } from '../../support/words';
import { type Gap, measureGap } from './gap';
import { mainTemperature, type TemperatureShape, temperatureShape, truncationShape } from './shapes';
import { describeShift, findShift, SHIFT_LIMITS, type Shift } from './shift';
import type { Pairs } from './turns';

/** In the order they are tried: each would be mistaken for those after it. */
export const CAUSES = ['shift', 'temperature', 'truncation', 'stale'] as const;
export type Cause = (typeof CAUSES)[number];

interface Judgement {
  status: 'fits' | 'ruled out' | 'cannot tell';
  evidence: string;
}

export interface Diagnosis {
  verdict: Cause | 'within noise' | 'cannot tell';
  headline: string;
  fix?: string;
  causes: Record<Cause, Judgement>;
  gap: Gap;
  shift?: Shift<Pairs>;
  temperature?: TemperatureShape;
}

/** Simulated bf16 rounding stays below this mismatch KL. */
const NOISE_KL = 0.001;
const CONVINCING = 3;
const FEWEST_TRIES = 12;

const judged = (status: Judgement['status'], evidence: string): Judgement => ({ status, evidence });
const describeRatio = ({ ratio, standardError }: Gap) => `${decimal(ratio)} ± ${standardError.toFixed(4)}`;

function judgeShift(shift: Shift<Pairs> | undefined, { tokens }: Gap): Judgement {
  if (shift)
    return judged(
      'fits',
      `Mean |Δ| falls from ${decimal(shift.aligned, 3)} to ${decimal(shift.shifted, 3)} once the shift is undone.`,
    );
  return tokens < SHIFT_LIMITS.shiftTokens
    ? judged('cannot tell', `It takes ${SHIFT_LIMITS.shiftTokens} tokens to see a shift.`)
    : judged('ruled out', 'No shift of up to 3 tokens halves the error.');
}

function judgeTemperature(shape: TemperatureShape | undefined, temperature: number | undefined): Judgement {
  if (!shape)
    return temperature === 1
      ? judged('ruled out', 'The temperature was 1, which changes nothing.')
      : judged('cannot tell', 'Decoding was greedy.');
  const { hits, tries, strength, exponent } = shape;
  const setting = temperature === undefined ? 'a temperature (none was recorded)' : `temperature ${temperature}`;
  const evidence = `${integer(hits)} of ${count(tries, 'likely token')} moved ${exponent > 1 ? 'up' : 'down'} as ${setting} would move them.`;
  if (strength >= CONVINCING) return judged('fits', evidence);
  return tries >= FEWEST_TRIES && hits < 0.6 * tries
    ? judged('ruled out', `Only ${evidence}`)
    : judged('cannot tell', evidence);
}

function judgeTruncation(gap: Gap, wasSent: boolean): Judgement {
  const { hits, tries, strength } = truncationShape(gap, wasSent);
  const evidence = `${
    tries
      ? `The trainer is lower on ${integer(hits)} of the ${count(tries, 'token')} that differ.`
      : 'No token differs.'
  } ${wasSent ? 'Top-p, top-k or min-p was on' : 'No cut was recorded'}.`;
  if (strength >= CONVINCING) return judged('fits', evidence);
  if (gap.tokens < SHIFT_LIMITS.shiftTokens) return judged('cannot tell', evidence);
  const isBalanced = tries >= FEWEST_TRIES && hits < 0.6 * tries;
  const losesNoMass = gap.ratio - 2 * gap.standardError > 0.997;
  return judged(losesNoMass || (isBalanced && !wasSent) ? 'ruled out' : 'cannot tell', evidence);
}

function judgeStale(gap: Gap, staleness: number | undefined, leansElsewhere: boolean): Judgement {
  if (gap.tokens < SHIFT_LIMITS.shiftTokens) return judged('cannot tell', 'There are too few tokens.');
  if (gap.kl < NOISE_KL) return judged('ruled out', 'The gap is no larger than rounding makes it.');
  if (staleness === 0) return judged('ruled out', 'The rollout was trained in the step that sampled it.');
  if (leansElsewhere || Math.abs(gap.ratio - 1) > 4 * gap.standardError)
    return judged('cannot tell', 'The differences lean one way, which stale weights alone would not cause.');
  const lag = staleness === undefined ? 'No lag was recorded' : `It was trained ${count(staleness, 'step')} later`;
  return judged('fits', `Differences go both ways and the mean ratio stays near 1. ${lag}.`);
}

function explain({ verdict, gap, shift, temperature }: Omit<Diagnosis, 'headline'>): [headline: string, fix?: string] {
  const figures = `over ${count(gap.tokens, 'token')}, KL is ${decimal(gap.kl)} and the mean ratio ${describeRatio(gap)}`;
  if (shift)
    return [
      `The arrays are shifted: the sampler's logprobs lie ${describeShift(shift.by)} against the trainer's, in ${count(shift.turns.length, 'turn')}.`,
      'Find where one array is sliced or padded, and shift ids and logprobs once, together.',
    ];
  if (verdict === 'temperature')
    return [
      `${temperature?.rawSide ? `The ${temperature.rawSide}'s` : "One side's"} logprobs were taken before temperature: ${figures}.`,
      temperature?.rawSide === 'trainer'
        ? "Divide the trainer's logits by the sampling temperature."
        : 'Have the server return logprobs after temperature, and use the same temperature in the trainer.',
    ];
  if (verdict === 'truncation')
    return [
      `Only the sampler renormalised after top-p, top-k or min-p: ${figures}.`,
      'Sample without a cut, or give the trainer the ids that were kept so that it renormalises too.',
    ];
  if (verdict === 'stale')
    return [
      `The gap looks like stale weights: ${figures}.`,
      'Shorten the lag or check the weight sync. Quantisation and expert routing leave the same pattern.',
    ];
  if (verdict === 'within noise') return [`Trainer and sampler agree within noise: ${figures}.`];
  return [
    `Cannot tell what separates trainer and sampler: ${figures}.`,
    gap.tokens < SHIFT_LIMITS.shiftTokens
      ? 'Open a longer rollout.'
      : 'Compare a longer rollout, then check the weight sync, precision and expert routing.',
  ];
}

/** Names the one cause that best explains how the trainer's logprobs differ from the sampler's. */
export function diagnose(turns: Pairs[], staleness?: number): Diagnosis {
  const gap = measureGap(turns);
  const shift = findShift(turns);
  const temperature = temperatureShape(turns);
  const wasCut = turns.some(({ truncates }) => truncates);
  const leans = Math.max(temperature?.strength ?? 0, truncationShape(gap, wasCut).strength) >= 2;
  const causes = {
    shift: judgeShift(shift, gap),
    temperature: judgeTemperature(temperature, mainTemperature(turns)),
    truncation: judgeTruncation(gap, wasCut),
    stale: judgeStale(gap, staleness, leans),
  };
  const cause = CAUSES.find((each) => causes[each].status === 'fits');
  if (cause)
    for (const later of CAUSES.slice(CAUSES.indexOf(cause) + 1))
      if (cause === 'shift' || causes[later].status === 'fits')
        causes[later] = judged('cannot tell', 'The cause above would hide it. Fix that first.');
  const isNoise = gap.kl < NOISE_KL && gap.tokens >= SHIFT_LIMITS.shiftTokens && !leans;
  const verdict: Diagnosis['verdict'] = cause ?? (isNoise ? 'within noise' : 'cannot tell');
  const found = { verdict, causes, gap, shift, temperature };
  const [headline, fix] = explain(found);
  return { ...found, headline, fix };
}
