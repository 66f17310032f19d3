import { at, groupBy, sum } from '../../support/lists';
import { CAUSES, type Cause, CONVINCING, noiseLimit, TESTS } from './causes';
import type { Limits } from './limits';
import { figuresOf, gapOf, klOf, merge, type Settings, type Sums, type Tally } from './tally';

export interface Member {
  id: string;
  trained: number;
  mismatch: Tally;
}

/** Rollouts of one step, environment and sampling settings that share an explanation. */
export interface Verdict {
  cause: Cause | 'unknown' | 'noise';
  /** For `unknown`: the cause whose pattern it has, and which the record excludes. */
  resembles?: Cause;
  settings: Settings;
  members: Member[];
  sums: Sums;
}

/** With more tokens than this, one rollout's standard error can be trusted. */
const LONG = 100;

const sumsOf = (members: Member[]) => merge(members.map(({ mismatch }) => mismatch));

/** log(1 − share + share × exp(support)), without overflow. */
const mixed = (support: number, share: number) =>
  support > 30 || share === 1 ? support + Math.log(share) : Math.log1p(share * Math.expm1(support));

/**
 * The rollouts that have a cause, if it is convincing that some share of the pool does. Each rollout counts for or
 * against every share, so picking out those that happen to lean one way proves nothing.
 */
function sharers(pool: Member[], supportOf: (sums: Sums) => number): Member[] {
  const supports = pool.map(({ mismatch }) => supportOf(mismatch));
  if (!supports.some((support) => support > 0)) return [];
  let best = { share: 0, support: CONVINCING };
  for (let share = 1; share * pool.length > 0.5; share = share === 1 ? 0.9 : share / 2) {
    const support = sum(supports, (own) => mixed(own, share));
    if (support > best.support) best = { share, support };
  }
  const least = Math.max(-CONVINCING, Math.log((1 - best.share) / best.share));
  const members = pool.filter((_member, each) => at(supports, each) > least);
  return members.length && supportOf(sumsOf(members)) > 0 ? members : [];
}

function diagnosePool(pool: Member[], settings: Settings, limits: Limits): Verdict[] {
  const verdicts: Verdict[] = [];
  let rest = pool;
  const supportFor = (cause: Cause) => (sums: Sums) => TESTS[cause].support(sums, settings, limits);
  const give = (members: Member[], cause: Verdict['cause']) => {
    if (!members.length) return;
    const resembles = CAUSES.find((each) => each === cause && TESTS[each].excluded?.(settings));
    // These two can be found in more than one way, and are still one cause.
    const earlier = verdicts.findIndex(
      (each) => each.cause === cause && (cause === 'truncation' || cause === 'outliers'),
    );
    const all = earlier < 0 ? members : [...at(verdicts.splice(earlier, 1), 0).members, ...members];
    verdicts.push({ cause: resembles ? 'unknown' : cause, resembles, settings, members: all, sums: sumsOf(all) });
    const taken = new Set(members);
    rest = rest.filter((member) => !taken.has(member));
  };
  /** Greedy tokens are not drawn from the sampler's distribution, so their mean ratio predicts nothing. */
  const isBiased = (sums: Sums) => {
    const { ratio, standardError, kl } = figuresOf(sums);
    const allowed = Math.max(limits.distance + kl / 4, limits.standardErrors * standardError);
    return !settings.greedy && sums.tokens >= limits.turnTokens && Math.abs(ratio - 1) > allowed;
  };
  /** Under other noise a cut no longer shows token by token, but the mean ratio is still the mass that it kept. */
  const causeOfBias = (sums: Sums) => {
    const { ratio, standardError } = figuresOf(sums);
    const least = (settings.topP ?? 1) * (settings.cutsByRank ? 0.8 : 1) - 3 * standardError;
    return settings.truncates && ratio < 1 && ratio > least ? 'truncation' : 'unknown';
  };
  const hasHugeGap = (tally: Tally) => gapOf(tally) > limits.tokenGap;
  const hasOutliers = (tally: Tally) => supportFor('outliers')(tally) > 0;
  const where = (test: (tally: Tally) => boolean) => rest.filter(({ mismatch }) => test(mismatch));
  const giveMoved = (members: Member[]) => {
    const sums = sumsOf(members);
    const { kl, ratio, standardError, tokens } = figuresOf(sums);
    if (!(kl > noiseLimit(tokens, limits)) || tokens < limits.turnTokens) return;
    const leansElsewhere = CAUSES.some((cause) => cause !== 'stale-weights' && supportFor(cause)(sums) > 0);
    const isNearOne = Math.abs(ratio - 1) < Math.min(0.25, 3.5 * standardError + kl / 4 + limits.distance);
    const fits = !leansElsewhere && (isNearOne || settings.greedy) && sums.higher > sums.lower / 5;
    give(members, isBiased(sums) ? causeOfBias(sums) : fits ? 'stale-weights' : 'unknown');
  };

  for (const cause of CAUSES.filter((each) => each !== 'outliers' && each !== 'stale-weights')) {
    const { ways = [supportFor(cause)], wayOf, confirms } = TESTS[cause];
    for (const supportOf of ways)
      for (const members of groupBy(sharers(rest, supportOf), ({ mismatch }) => wayOf?.(mismatch)).values()) {
        const sums = sumsOf(members);
        if (confirms?.(sums) !== false && (cause !== 'shifted' || sums.wide >= limits.shiftTokens))
          give(members, cause);
      }
  }
  give(
    where((own) => hasHugeGap(own) && hasOutliers(own)),
    'outliers',
  );
  give(
    where((own) => own.tokens > LONG && isBiased(own) && causeOfBias(own) === 'unknown'),
    'unknown',
  );
  const moved = sharers(rest, supportFor('stale-weights'));
  const kls = Float64Array.from(moved, ({ mismatch }) => klOf(mismatch)).sort();
  const median = kls[kls.length >> 1] ?? 0;
  const isCalm = (own: Tally) => klOf(own) < Math.min(median / limits.timesMedian, noiseLimit(own.tokens, limits));
  const bySize = groupBy(
    moved.filter(({ mismatch }) => !isCalm(mismatch)),
    ({ mismatch }) => klOf(mismatch) > limits.timesMedian * median,
  );
  for (const members of bySize.values()) giveMoved(members);
  // Moved weights give lesser outliers too, so these are looked for only now.
  give(where(hasOutliers), 'outliers');
  give(
    where((own) => hasHugeGap(own) || (own.tokens >= limits.turnTokens && klOf(own) > limits.klAlone)),
    'unknown',
  );
  const sums = sumsOf(rest);
  give(rest, isBiased(sums) ? causeOfBias(sums) : klOf(sums) > noiseLimit(sums.tokens, limits) ? 'unknown' : 'noise');
  return verdicts;
}

/** Gives each rollout of a step that has both sides' logprobs exactly one verdict. */
export function diagnose(rollouts: Partial<Member>[], limits: Limits): Verdict[] {
  const compared = rollouts.filter((rollout): rollout is Member => rollout.mismatch !== undefined);
  return [...groupBy(compared, ({ mismatch }) => mismatch.settings)].flatMap(([settings, pool]) =>
    diagnosePool(pool, JSON.parse(settings), limits),
  );
}
