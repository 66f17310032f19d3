import { at, groupBy, sum } from '../../support/lists';
import { shuffled } from '../../support/random';

/** The data as they are, which come first, and 199 random deals of them. */
const DEALS = 200;
/** So a run in which nothing happened gives a row once in a hundred times. */
const DEALS_THAT_MAY_WIN = 1;
const TINY = 1e-9;
/**
 * Scores are z-scores with this much added to the variance. Without it, rare phrases in a few lucky groups
 * would set a bar that no real change in a small run could pass. In a large run it hardly counts.
 */
const ADDED_VARIANCE = { change: 0.5, advantage: 5 };

/** One feature's value in each unit. Units that are not listed have 0. */
export interface Values {
  units: ArrayLike<number>;
  values: ArrayLike<number>;
}

export interface Test {
  /** Whether the labels can be dealt in enough ways for any result to stand out. */
  hasPower: boolean;
  /** A signed score for each deal. */
  scores(feature: Values): Float64Array;
}

const logFactorial = (n: number) => sum(Array(n).keys(), (below) => Math.log(below + 1));

/** Deals the units' labels anew within each stratum. A stratum with one label throughout says nothing, and is left out. */
function deal(strata: string[], labels: number[], deals = DEALS) {
  const members = [...groupBy(strata.keys(), (unit) => strata[unit]).values()].filter((units) =>
    units.some((unit) => labels[unit] !== labels[at(units, 0)]),
  );
  const stratumOf = new Int32Array(strata.length).fill(-1);
  const dealt = new Float32Array(strata.length * deals);
  const shuffle = shuffled();
  let logWays = 0;
  members.forEach((units, stratum) => {
    const own = units.map((unit) => at(labels, unit));
    logWays += logFactorial(own.length) - sum(groupBy(own, Number).values(), ({ length }) => logFactorial(length));
    for (const unit of units) stratumOf[unit] = stratum;
    for (let each = 0; each < deals; each++)
      (each ? shuffle(own) : own).forEach((label, member) => {
        dealt[at(units, member) * deals + each] = label;
      });
  });

  /** A feature's mean and variance in each stratum that has it. */
  function spreadsOf({ units, values }: Values) {
    const found = new Map<number, { total: number; squares: number }>();
    for (let each = 0; each < units.length; each++) {
      const stratum = stratumOf[units[each] ?? 0] ?? -1;
      if (stratum < 0) continue;
      const value = values[each] ?? 0;
      const own = found.get(stratum) ?? { total: 0, squares: 0 };
      own.total += value;
      own.squares += value * value;
      found.set(stratum, own);
    }
    return Array.from(found, ([stratum, { total, squares }]) => {
      const size = at(members, stratum).length;
      const mean = total / size;
      return { stratum, size, mean, variance: (squares - total * mean) / (size - 1) };
    });
  }
  return { members, stratumOf, dealt, spreadsOf, hasPower: logWays > Math.log(2 * DEALS) };
}

/** Whether a feature is higher on one side of a cut between periods than on the other, at the cut where it differs most. */
export function testOfChange(strata: string[], periods: number[]): Test {
  const { members, stratumOf, dealt, spreadsOf, hasPower } = deal(strata, periods);
  const cuts = periods.reduce((last, period) => Math.max(last, period), 0);
  const dealtPeriods = Uint8Array.from(dealt);
  const earlier = members.map((units) =>
    Float64Array.from({ length: cuts }, (_, cut) => sum(units, (unit) => Number(at(periods, unit) <= cut))),
  );
  const totals = new Float64Array(DEALS * (cuts + 1));
  return {
    hasPower,
    scores(feature) {
      const spreads = spreadsOf(feature);
      const scores = new Float64Array(DEALS);
      if (spreads.every(({ variance }) => variance < TINY)) return scores;
      const expected = new Float64Array(cuts);
      const variances = new Float64Array(cuts).fill(ADDED_VARIANCE.change);
      for (const { stratum, size, mean, variance } of spreads) {
        const counts = at(earlier, stratum);
        for (let cut = 0; cut < cuts; cut++) {
          const before = counts[cut] ?? 0;
          expected[cut] = (expected[cut] ?? 0) + mean * before;
          variances[cut] = (variances[cut] ?? 0) + (variance * before * (size - before)) / size;
        }
      }
      totals.fill(0);
      for (let listed = 0; listed < feature.units.length; listed++) {
        const unit = feature.units[listed] ?? 0;
        const value = feature.values[listed] ?? 0;
        if (stratumOf[unit] === -1) continue;
        for (let each = 0; each < DEALS; each++) {
          const cell = each * (cuts + 1) + (dealtPeriods[unit * DEALS + each] ?? 0);
          totals[cell] = (totals[cell] ?? 0) + value;
        }
      }
      for (let each = 0; each < DEALS; each++) {
        let best = 0;
        for (let cut = 0, before = 0; cut < cuts; cut++) {
          before += totals[each * (cuts + 1) + cut] ?? 0;
          const score = ((expected[cut] ?? 0) - before) / Math.sqrt(variances[cut] ?? 1);
          if (Math.abs(score) > Math.abs(best)) best = score;
        }
        scores[each] = best;
      }
      return scores;
    },
  };
}

/** Whether a feature goes with a rollout's advantage. Those of each group have a mean of 0 and a variance of 1. */
export function testOfAdvantage(groups: string[], advantages: number[], deals = DEALS): Test {
  const { dealt, spreadsOf, hasPower } = deal(groups, advantages, deals);
  return {
    hasPower,
    scores(feature) {
      const spreads = spreadsOf(feature);
      const totals = new Float64Array(deals);
      for (let listed = 0; listed < feature.units.length; listed++) {
        const first = (feature.units[listed] ?? 0) * deals;
        const value = feature.values[listed] ?? 0;
        for (let each = 0; each < deals; each++)
          totals[each] = (totals[each] ?? 0) + value * (dealt[first + each] ?? 0);
      }
      const variance = sum(spreads, ({ size, variance }) => size * variance);
      if (variance < TINY) return totals.fill(0);
      return totals.map((total) => total / Math.sqrt(variance + ADDED_VARIANCE.advantage));
    },
  };
}

/** The features that beat the best of all features in nearly every deal, which corrects for how many were tried. */
export function* significant<T>(test: Test, features: T[], valuesOf: (feature: T) => Values) {
  const best = new Float64Array(DEALS - 1);
  const scored: { feature: T; score: number }[] = [];
  for (const feature of features) {
    const scores = test.scores(valuesOf(feature));
    for (let each = 1; each < DEALS; each++)
      best[each - 1] = Math.max(best[each - 1] ?? 0, Math.abs(scores[each] ?? 0));
    if (scored.push({ feature, score: at(scores, 0) }) % 500 === 0) yield;
  }
  const bar = at(best.sort().reverse(), DEALS_THAT_MAY_WIN) * (1 + 1e-6);
  return scored.filter(({ score }) => Math.abs(score) > bar);
}

/**
 * The first point at which a series has left its old level, from the best fit of a level, a slope and another level.
 * The cut with the best score lies halfway up a slow rise, long after it began.
 */
export function onsetOf(points: { total: number; weight: number }[], isUp: boolean): number {
  const weight = sum(points, (point) => point.weight);
  const mean = sum(points, ({ total }) => total) / weight;
  let best = { fit: -Infinity, onset: 1 };
  for (let start = 0; start < points.length - 1; start++)
    for (let end = start + 1; end < points.length; end++) {
      let [heights, squares, product] = [0, 0, 0];
      for (let each = start + 1; each < points.length; each++) {
        const point = at(points, each);
        const height = Math.min(1, (each - start) / (end - start));
        heights += point.weight * height;
        squares += point.weight * height * height;
        product += (point.total - mean * point.weight) * height;
      }
      const fit = (isUp ? product : -product) / Math.sqrt(squares - (heights * heights) / weight + TINY);
      if (fit > best.fit) best = { fit, onset: start + 1 };
    }
  return best.onset;
}
