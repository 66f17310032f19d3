import { at } from '../../support/lists';
import { count, decimal } from '../../support/words';
import { CAUSES, type Cause, CONVINCING, isTrainerSharper, noiseLimit, TESTS } from './causes';
import { diagnose, type Member, type Verdict } from './diagnose';
import type { Limits } from './limits';
import { describeShift } from './shift';
import { type Figures, figuresOf, gapOf, type Settings } from './tally';

type Severity = 'info' | 'warning' | 'error';

export interface Judgement {
  status: 'fits' | 'ruled out' | 'cannot tell';
  evidence: string;
}

/** A verdict in words and figures. */
export interface Diagnosis {
  cause: Verdict['cause'];
  /** The rule and severity of its finding. Both are absent where it raises none. */
  rule?: string;
  severity?: Severity;
  /** What is wrong, and then the figures. */
  headline: string;
  /** The counts that show it. */
  evidence?: string;
  fix?: string;
  step?: number;
  settings: Settings;
  rollouts: number;
  figures: Figures;
  /** Every cause's test on these same tokens. */
  causes: Record<Cause, Judgement>;
  /** For `temperature`: what the trainer's logits are multiplied by, against the sampler's. Absent if none was recorded. */
  exponent?: number;
}

export interface Diagnosed {
  diagnosis: Diagnosis;
  members: Member[];
}

const RULE_OF: Record<Cause, string> = {
  'sign-flipped': 'logprob-invalid',
  shifted: 'logprob-wrong-token',
  'other-tokens': 'logprob-wrong-token',
  placeholder: 'logprob-placeholder',
  truncation: 'logprob-scale-mismatch',
  temperature: 'logprob-scale-mismatch',
  outliers: 'trainer-sampler-gap',
  'stale-weights': 'trainer-sampler-gap',
};

/** A mean ratio this far from 1 biases the whole update. */
const LARGE_BIAS = 0.02;

export const figure = (value: number, places: number) =>
  value < 1e6 ? decimal(value, places) : value.toExponential(1);

export const describeFigures = ({ tokens, kl, ratio, standardError }: Figures, rollouts: number) =>
  `KL ${figure(kl < 1e-9 ? 0 : kl, 4)}, mean ratio ${figure(ratio, 3)} ± ${figure(standardError < 5e-4 ? 0 : standardError, 3)}, over ${count(tokens, 'token')} of ${count(rollouts, 'rollout')}`;

const ignoresCut = ({ cause, sums, settings }: Verdict) =>
  cause === 'noise' && !settings.greedy && sums.nearlyCertain >= Math.max(3, sums.samplerFillers / 20);

function exponentOf({ cause, sums, settings: { temperature } }: Verdict): number | undefined {
  if (cause !== 'temperature' || !temperature) return undefined;
  return isTrainerSharper(sums) === temperature > 1 ? temperature : 1 / temperature;
}

function severityOf(verdict: Verdict, { kl, ratio, tokens }: Figures, limits: Limits): Severity | undefined {
  const { cause, settings, sums } = verdict;
  const bias = Math.abs(ratio - 1);
  switch (cause) {
    case 'noise':
      return ignoresCut(verdict) ? 'info' : undefined;
    case 'truncation':
      return settings.greedy || bias < limits.distance ? 'info' : bias < LARGE_BIAS ? 'warning' : 'error';
    case 'temperature':
      return kl > limits.noiseKl || bias > LARGE_BIAS ? 'error' : 'warning';
    case 'outliers':
      return verdict.members.some(({ mismatch }) => gapOf(mismatch) > limits.tokenGap) || kl > limits.kl
        ? 'warning'
        : 'info';
    case 'stale-weights':
    case 'unknown':
      if (tokens < limits.turnTokens) return sums.far ? 'warning' : undefined;
      if (kl > limits.errorKl) return 'error';
      return kl > Math.max(limits.kl, noiseLimit(tokens, limits)) || sums.far || bias > LARGE_BIAS ? 'warning' : 'info';
    default:
      return 'error';
  }
}

function wordsFor(verdict: Verdict): [claim: string, fix?: string] {
  const { cause, sums, settings, members, resembles } = verdict;
  switch (cause) {
    case 'sign-flipped':
      return [
        `The ${sums.samplerNegated > sums.trainerNegated ? 'sampler' : 'trainer'}'s logprobs have their sign flipped`,
        'Store the logprob, not the loss.',
      ];
    case 'shifted':
      return [
        `The sampler's logprobs lie ${describeShift(at(members, 0).mismatch.shift)} against the trainer's`,
        'Find where one array is sliced or padded, and shift ids and logprobs once, together.',
      ];
    case 'other-tokens':
      return [
        'The trainer scored other tokens than the sampler did',
        'Look each token up in the logits of the position before it, and check that rows keep their order.',
      ];
    case 'placeholder':
      return [
        `The ${sums.samplerFilled >= sums.trainerFilled ? 'sampler' : 'trainer'}'s logprobs hold placeholders`,
        'Mask tokens that have no logprob, or fail the rollout.',
      ];
    case 'truncation':
      return [
        `Only the sampler renormalised after ${settings.greedy ? 'choosing greedily' : `top-p, top-k or min-p${settings.truncates ? '' : ', though none was recorded'}`}`,
        'Sample with top-p, top-k and min-p off, or give the trainer the ids that were kept so that it renormalises too.',
      ];
    case 'temperature': {
      const exponent = exponentOf(verdict);
      if (exponent === settings.temperature && exponent)
        return [
          "The trainer's logprobs were taken before temperature",
          "Divide the trainer's logits by the sampling temperature.",
        ];
      return [
        exponent
          ? "The sampler's logprobs were taken before temperature"
          : "One side's logprobs were taken before a temperature that was not recorded",
        'Have the server return logprobs after temperature, and use the same temperature in the trainer.',
      ];
    }
    case 'outliers':
      return [
        'A few tokens make the gap',
        'Look at those tokens: at a turn boundary, the trainer may have seen another context.',
      ];
    case 'stale-weights':
      return [
        'The gap looks like stale weights',
        'Shorten the lag or check the weight sync. Quantisation and expert routing leave the same pattern.',
      ];
    case 'unknown':
      return [
        'Cannot tell what separates trainer and sampler',
        resembles && resembles !== 'stale-weights'
          ? 'Check that the server and the trainer really used the recorded sampling settings.'
          : 'See whether the gap keeps to one turn or position, then check the weight sync, precision and expert routing.',
      ];
    case 'noise':
      return ignoresCut(verdict)
        ? [
            `Trainer and sampler agree, but both ignore the recorded top-p of ${settings.topP}`,
            'The ratios are consistent, but are not those of the distribution that was sampled. Sample with top-p at 1, or renormalise on both sides.',
          ]
        : ['Trainer and sampler agree within ordinary precision noise'];
  }
}

function judge(cause: Cause, verdict: Verdict, limits: Limits): Judgement {
  const { sums, settings } = verdict;
  const test = TESTS[cause];
  const evidence = test.evidence(sums, settings);
  if (cause === verdict.cause) return { status: 'fits', evidence };
  const excluded = test.excluded?.(settings);
  if (excluded) return { status: 'ruled out', evidence: excluded };
  if (test.support(sums, settings, limits) < -CONVINCING) return { status: 'ruled out', evidence };
  return { status: 'cannot tell', evidence };
}

function evidenceFor(verdict: Verdict): string | undefined {
  const { cause, resembles, sums, settings } = verdict;
  if (resembles) return `${TESTS[resembles].evidence(sums, settings)} ${TESTS[resembles].excluded?.(settings)}`;
  if (cause === 'unknown') return TESTS['stale-weights'].evidence(sums, settings);
  if (cause !== 'noise') return TESTS[cause].evidence(sums, settings);
  return ignoresCut(verdict)
    ? `${count(sums.nearlyCertain, 'token')} are nearly certain to the sampler, where renormalising would have made them certain.`
    : undefined;
}

function describeVerdict(verdict: Verdict, limits: Limits): Diagnosis {
  const { cause, resembles, settings, members, sums } = verdict;
  const figures = figuresOf(sums);
  const severity = settings.broken ? undefined : severityOf(verdict, figures, limits);
  const [claim, fix] = wordsFor(verdict);
  const named = resembles ?? (cause === 'noise' ? 'truncation' : cause === 'unknown' ? 'stale-weights' : cause);
  return {
    cause,
    rule: severity && RULE_OF[named],
    severity,
    headline: `${claim}: ${describeFigures(figures, members.length)}.`,
    evidence: evidenceFor(verdict),
    fix,
    settings,
    rollouts: members.length,
    figures,
    causes: Object.fromEntries(CAUSES.map((each) => [each, judge(each, verdict, limits)])) as Diagnosis['causes'],
    exponent: exponentOf(verdict),
  };
}

/** The one diagnosis behind every finding and view about a mismatch. */
export const diagnoseStep = (rollouts: Partial<Member>[], limits: Limits, step?: number): Diagnosed[] =>
  diagnose(rollouts, limits).map((verdict) => ({
    diagnosis: { ...describeVerdict(verdict, limits), step },
    members: verdict.members,
  }));
