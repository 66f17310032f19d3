import { at, groupBy, lastAtMost, sum } from '../../support/lists';
import { count } from '../../support/words';
import { type Candidate, candidatesIn, meanOf, type Row, rowsOf, type Scored, valuesIn } from './features';
import { findPhrases, MOST_PHRASES, spell } from './phrases';
import type { Feature, RunChanges } from './result';
import type { Rollout } from './sample';
import { onsetOf, significant, testOfAdvantage, testOfChange } from './significance';

const PERIODS = 24;
const POINTS = 100;
const PROMPT_CONTROLS = 4;
/** "Now" is the last steps that hold this many groups with unequal advantages, or this share of them if that is more. */
const NOW = { groups: 12, share: 0.1 };
const EXAMPLES = 3;

export interface Sample {
  /** Those of a group are adjacent. */
  rollouts: Rollout[];
  isCompared: boolean;
  scope: string;
  /** The names that a filter knows. */
  metrics: string[];
}

/** Where each phrase is, for the job to find the examples' tokens by. */
export const patterns = new WeakMap<Feature, RegExp>();

const orNull = (value: number) => (Number.isFinite(value) ? value : null);

/** The first steps of at most `most` stretches, each with as many of the run's steps as the next. */
function startsOf(rollouts: Rollout[], most: number): number[] {
  const steps = [...new Set(rollouts.map(({ step }) => step))].filter(Number.isFinite).sort((a, b) => a - b);
  const width = Math.ceil(steps.length / most);
  return steps.filter((_, each) => each % width === 0);
}

class Scan {
  readonly notes: string[] = [];
  readonly steps: number[];
  readonly groups: number[][];
  private readonly points: number[][];
  private readonly basis: 'advantage' | 'reward';
  /** The groups in which some rollouts did better than others. */
  private readonly unequal: number[][];

  constructor(private readonly sample: Sample) {
    const { rollouts } = sample;
    this.steps = startsOf(rollouts, POINTS);
    this.groups = [...groupBy(rollouts.keys(), (each) => rollouts[each]?.group).values()];
    const byPoint = groupBy(rollouts.keys(), (each) => lastAtMost(this.steps, at(rollouts, each).step));
    this.points = this.steps.map((_, point) => byPoint.get(point) ?? []);
    this.basis = rollouts.some(({ advantage }) => Number.isFinite(advantage)) ? 'advantage' : 'reward';
    this.unequal = this.groups
      .map((group) => group.filter((each) => Number.isFinite(this.gainOf(each))))
      .filter((group) => new Set(group.map((each) => Math.fround(this.gainOf(each)))).size > 1);
  }

  private gainOf = (rollout: number) => at(this.sample.rollouts, rollout)[this.basis];

  private withinGroups(groups: number[][], deals?: number) {
    const { rollouts } = this.sample;
    const members = groups.flat();
    const strata = members.map((each) => at(rollouts, each).group);
    const advantages = groups.flatMap((group) => {
      const mean = meanOf(group.map(this.gainOf));
      const spread = Math.sqrt(meanOf(group.map((each) => (this.gainOf(each) - mean) ** 2)));
      return group.map((each) => (this.gainOf(each) - mean) / spread);
    });
    const units = members.map((each) => [each]);
    const valuesOf = valuesIn(units, strata, rollouts.length);
    return { test: testOfAdvantage(strata, advantages, deals), valuesOf, members, advantages };
  }

  /** Much moves along with what is learnt. What the advantages pushed the same way ranks above its side effects. */
  private withPush(found: Scored[]): Scored[] {
    const { test, valuesOf } = this.withinGroups(this.unequal, 1);
    return found.map(({ feature, score }) => {
      const push = Math.max(0, Math.sign(score) * at(test.scores(valuesOf(feature)), 0));
      // Capped, or a slight drift in something that is always paid for would come first.
      return { feature, score: Math.sign(score) * Math.hypot(score, Math.min(push, 2 * Math.abs(score))) };
    });
  }

  /** A fitted slope can begin a little before anything has moved. */
  private onsetOf(row: Row, units: number[][], strata: string[]): number {
    let point = onsetOf(this.excessOf(row, units, strata), row.isUp);
    const level = this.meanIn(row, this.points.slice(0, point).flat());
    const hasMoved = () => (row.isUp ? 1 : -1) * (this.meanIn(row, this.points[point]) - level) > 1e-9;
    const fitted = point;
    while (point < this.points.length && !hasMoved()) point++;
    return this.steps[point] ?? at(this.steps, fitted);
  }

  private first = (members: number[]) => at(this.sample.rollouts, at(members, 0));

  /** The units that are dealt to other periods, and the strata that they stay in. */
  private *design() {
    const { rollouts, isCompared } = this.sample;
    const starts = startsOf(rollouts, PERIODS);
    const periodOf = (unit: number[]) =>
      isCompared ? this.first(unit).side : lastAtMost(starts, this.first(unit).step);
    const taskOf = (unit: number[]) => `${this.first(unit).env} ${this.first(unit).task}`;
    const groups = this.groups.filter((group) => periodOf(group) >= 0);
    const tasks = [...groupBy(groups, taskOf).values()];
    const recurs = (own: number[][]) => new Set(own.map(periodOf)).size > 1;
    let units = tasks.filter(recurs).flat();
    let strata = units.map(taskOf);
    if (units.length < groups.length / 2) {
      // The groups of one task are alike, so together they are one piece of evidence.
      const once = tasks.filter((own) => !recurs(own)).map((own) => own.flat());
      units = [...units, ...once];
      strata = [...strata, ...once.map((unit) => this.first(unit).env)];
      this.notes.push(
        `Most tasks are ${isCompared ? 'on one side only' : 'not seen again later'}, so they are compared with other tasks of their environment. A shift in the mix that the prompts' words do not show would read as a change.`,
      );
    } else if (units.length < groups.length)
      this.notes.push(
        `In the figures but not tested, for having no group of the same task to be compared with: ${count(groups.length - units.length, 'group')}.`,
      );
    const periods = units.map(periodOf);

    // Where the prompts drift, only those that are alike are compared.
    const prompts = units.map((unit, each) => ({ texts: [this.first(unit).prompt], group: `${each}` }));
    const isVaried = new Set(prompts.map(({ texts }, each) => `${strata[each]} ${texts}`)).size > new Set(strata).size;
    const phrases = isVaried ? yield* findPhrases(prompts) : [];
    const drifted: string[] = [];
    while (phrases.length) {
      const found = yield* significant(testOfChange(strata, periods), phrases, ({ holders }) => ({
        units: holders,
        values: new Uint8Array(holders.length).fill(1),
      }));
      const [strongest] = found.sort((a, b) => Math.abs(b.score) - Math.abs(a.score));
      if (!strongest) break;
      if (drifted.length === PROMPT_CONTROLS) {
        this.notes.push('The prompts changed in more ways than could be controlled for, which may explain some rows.');
        break;
      }
      const holders = new Set(strongest.feature.holders);
      strata = strata.map((stratum, unit) => `${holders.has(unit)} ${stratum}`);
      drifted.push(JSON.stringify(spell(strongest.feature, prompts)));
    }
    if (drifted.length)
      this.notes.push(
        `The prompts changed too, so only those that agree in having ${drifted.join(', ')} are compared.`,
      );
    return { units, strata, periods };
  }

  /** By point of the series, how far its units are from their strata's means. */
  private excessOf(row: Row, units: number[][], strata: string[]) {
    const points = this.steps.map(() => ({ total: 0, weight: 0 }));
    const means = units.map((unit) => this.meanIn(row, unit));
    for (const alike of groupBy(units.keys(), (unit) => strata[unit]).values()) {
      const mean = meanOf(alike.map((unit) => at(means, unit)));
      for (const unit of alike.filter((each) => Number.isFinite(means[each]))) {
        const point = at(points, lastAtMost(this.steps, this.first(at(units, unit)).step));
        point.total += at(means, unit) - mean;
        point.weight++;
      }
    }
    return points;
  }

  /** Longer replies hold more of every phrase. This is true of one whose rate for each character has hardly moved. */
  private followsLength(periods: (rollout: Rollout) => number) {
    const { rollouts } = this.sample;
    const order = rollouts.map(periods);
    const middle = meanOf(order);
    const isLate = order.map((period) => period > middle);
    const halves = [false, true].map((late) => rollouts.filter((_, each) => isLate[each] === late));
    const lengths = halves.map((own) => meanOf(own.map(({ texts }) => sum(texts, ({ length }) => length))));
    const growth = Math.log(at(lengths, 1) / at(lengths, 0));
    const rate = (holders: number, half: number) => -Math.log(1 - (holders + 0.5) / (at(halves, half).length + 1));
    return ({ feature, score }: Scored) => {
      if (feature.kind !== 'phrase' || !(Math.sign(score) * growth > Math.log(1.15))) return false;
      const late = sum(feature.holders, (holder) => Number(isLate[holder]));
      const moved = Math.log(rate(late, 1) / rate(feature.holders.length - late, 0));
      return Math.abs(moved - growth) < Math.max(Math.log(1.5), 0.75 * Math.abs(growth));
    };
  }

  *changes(candidates: Candidate[]): Generator<undefined, RunChanges['changes']> {
    const { rollouts, isCompared } = this.sample;
    const cannotTell = (why: string) => ({ rows: [], more: 0, cannotTell: why });
    if (!isCompared && this.steps.length < 2)
      return cannotTell(
        `The rollouts have ${this.steps.length ? 'only one step' : 'no steps'}. Compare two filters instead.`,
      );
    const empty = ['before', 'after'].find((_, side) => isCompared && !rollouts.some((own) => own.side === side));
    if (empty) return cannotTell(`No rollout is on the side "${empty}".`);
    const stepless = isCompared ? 0 : sum(rollouts, ({ step }) => Number(Number.isNaN(step)));
    if (stepless) this.notes.push(`Left out for having no step: ${count(stepless, 'rollout')}.`);
    const { units, strata, periods } = yield* this.design();
    const test = testOfChange(strata, periods);
    if (!test.hasPower) return cannotTell('Too few groups of like tasks are there to tell a change from chance.');

    const found = yield* significant(test, candidates, valuesIn(units, strata, rollouts.length));
    const followsLength = this.followsLength(({ side, step }) => (isCompared ? side : step));
    // The strongest stays, since a run without tokens has no other row to show that its replies grew or shrank.
    const [strongest] = found.filter(followsLength).sort((a, b) => Math.abs(b.score) - Math.abs(a.score));
    const own = found.filter((each) => each === strongest || !followsLength(each));
    if (own.length < found.length)
      this.notes.push(
        `The replies became ${(strongest?.score ?? 0) > 0 ? 'longer' : 'shorter'}, which explains ${count(found.length - own.length + 1, 'phrase')}. Only the strongest of those is ranked.`,
      );
    const { rows, more } = yield* rowsOf(this.withPush(own), rollouts);
    return {
      more,
      rows: rows.flatMap((row) => {
        const onset = isCompared ? null : this.onsetOf(row, units, strata);
        const early = this.where(({ side, step }) => (onset === null ? side === 0 : step < onset));
        const late = this.where(({ side, step }) => (onset === null ? side === 1 : step >= onset));
        const before = this.meanIn(row, early);
        const after = this.meanIn(row, late);
        if (Number.isNaN(before + after)) return [];
        const shownFrom = row.isUp || row.isMean ? late : early;
        return Object.assign(this.featureOf(row, before, after, this.groups, shownFrom), { before, after, onset });
      }),
    };
  }

  *reinforced(candidates: Candidate[]): Generator<undefined, RunChanges['reinforced']> {
    const { rollouts, isCompared } = this.sample;
    const { basis } = this;
    const stepOf = (group: number[]) => this.first(group).step;
    const unequal = this.unequal.filter((group) => !isCompared || this.first(group).side === 1);
    const steps = unequal
      .map(stepOf)
      .filter(Number.isFinite)
      .sort((a, b) => a - b);
    const from = steps.at(
      isCompared ? 0 : -Math.min(steps.length, Math.max(NOW.groups, Math.ceil(NOW.share * steps.length))),
    );
    const now = from === undefined ? unequal : unequal.filter((group) => stepOf(group) >= from);
    const about = { basis, from: from ?? null, to: steps.at(-1) ?? null, groups: now.length } as const;

    const { test, valuesOf, members, advantages } = this.withinGroups(now);
    if (!test.hasPower) {
      const cannotTell = `${now.length ? 'Too few groups have' : 'No group has'} rollouts with unequal advantages or rewards.`;
      return { ...about, rows: [], more: 0, cannotTell };
    }
    const others = candidates.filter((each) => each.kind !== 'metric' || each.name !== 'reward');
    const found = yield* significant(test, others, valuesOf);
    const { rows, more } = yield* rowsOf(found, rollouts);
    const [below, above] = [-1, 1].map((sign) => members.filter((_, each) => sign * at(advantages, each) > 1e-9));
    return {
      ...about,
      more,
      rows: rows.flatMap((row) => {
        const low = this.meanIn(row, below);
        const high = this.meanIn(row, above);
        if (Number.isNaN(low + high)) return [];
        const shownFrom = (row.isUp || row.isMean ? above : below) ?? [];
        return Object.assign(this.featureOf(row, low, high, now, shownFrom), { low, high });
      }),
    };
  }

  private where(passes: (rollout: Rollout) => boolean): number[] {
    return this.sample.rollouts.flatMap((rollout, each) => (passes(rollout) ? each : []));
  }

  private meanIn = ({ numbers }: Row, rollouts: number[] = []) => meanOf(rollouts.map((each) => at(numbers, each)));

  private featureOf(row: Row, from: number, to: number, groups: number[][], shownFrom: number[]): Feature {
    const { rollouts, scope } = this.sample;
    const { numbers, select, pattern, ...named } = row;
    const { term, has } = select(from, to);
    const rewardOf = (group: number[], isHeld: boolean) =>
      meanOf(
        group
          .filter((each) => has[each] === isHeld && !Number.isNaN(numbers[each]))
          .map((each) => at(rollouts, each).reward),
      );
    const mixed = groups
      .map((group) => ({ held: rewardOf(group, true), other: rewardOf(group, false) }))
      .filter(({ held, other }) => Number.isFinite(held + other));
    const holders = shownFrom.filter((each) => has[each]).map((each) => at(rollouts, each));
    holders.sort((a, b) => a.step - b.step || 0);
    const spread = Array.from(
      { length: EXAMPLES },
      (_, each) => holders[Math.floor((each * holders.length) / EXAMPLES)],
    );
    const feature = {
      ...named,
      term,
      filter: scope ? `${scope} ${term}` : term,
      rewardWith: orNull(meanOf(mixed.map(({ held }) => held))),
      rewardWithout: orNull(meanOf(mixed.map(({ other }) => other))),
      series: this.points.map((own) => orNull(this.meanIn(row, own))),
      examples: [...new Set(spread)].flatMap((own) =>
        own ? { trace: own.id, side: own.side, step: orNull(own.step) } : [],
      ),
    };
    if (pattern) patterns.set(feature, pattern);
    return feature;
  }
}

/** It yields now and then, so that its thread can answer others. */
export function* rankChanges(sample: Sample) {
  const scan = new Scan(sample);
  const candidates = yield* candidatesIn(sample.rollouts, sample.metrics);
  if (sum(candidates, ({ kind }) => Number(kind === 'phrase')) === MOST_PHRASES)
    scan.notes.push(`Only the ${count(MOST_PHRASES, 'commonest phrase')} were tried.`);
  const changes = yield* scan.changes(candidates);
  const reinforced = yield* scan.reinforced(candidates);
  const { steps, groups, notes } = scan;
  return { changes, reinforced, steps, groups: groups.length, tried: candidates.length, notes };
}
