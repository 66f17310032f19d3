import { at, groupBy, sum } from '../../support/lists';
import { quoted } from '../filter';
import { FLAG_COLUMNS, RUN_COLUMNS } from '../run-source';
import { findPhrases, grow, type Phrase, spell, termOf } from './phrases';
import type { Feature } from './result';
import type { Rollout } from './sample';
import type { Values } from './significance';

const ROWS_OF_A_KIND = 20;
const MERGED_LISTED = 5;
/** Of two phrases that say the same, the shorter heads the row unless the longer is clearly stronger. */
const COST_OF_A_WORD = 0.05;

export type Candidate =
  | ({ kind: 'phrase' } & Phrase)
  | { kind: 'tool' | 'finding'; name: string; holders: Int32Array }
  | { kind: 'metric'; name: string; numbers: number[] };

export interface Scored {
  feature: Candidate;
  score: number;
}

/** A row of the result, before its figures are worked out. */
export interface Row extends Pick<Feature, 'kind' | 'feature' | 'isMean' | 'isUp' | 'score' | 'merged'> {
  /** By rollout; NaN where it has none. */
  numbers: number[];
  pattern?: RegExp;
  /** The term that selects it, and whether it selects each rollout. A mean is cut between two figures. */
  select(from: number, to: number): { term: string; has: boolean[] };
}

export const meanOf = (numbers: number[]) => {
  const known = numbers.filter(Number.isFinite);
  return sum(known, Number) / known.length;
};

export function* candidatesIn(rollouts: Rollout[], metrics: string[]) {
  const named = (kind: 'tool' | 'finding', namesOf: (rollout: Rollout) => string[]) => {
    const pairs = rollouts.flatMap((rollout, holder) =>
      [...new Set(namesOf(rollout))].map((name) => ({ name, holder })),
    );
    return [...groupBy(pairs, ({ name }) => name)].map(
      ([name, own]): Candidate => ({ kind, name, holders: Int32Array.from(own, ({ holder }) => holder) }),
    );
  };
  const columns = [...new Set(rollouts.flatMap(({ numbers }) => Object.keys(numbers)))]
    .filter((name) => !name.startsWith('metrics.') || metrics.includes(name.slice('metrics.'.length)))
    .map((name) => ({ kind: 'metric' as const, name, numbers: rollouts.map((own) => own.numbers[name] ?? Number.NaN) }))
    .filter(({ numbers }) => new Set(numbers.filter(Number.isFinite)).size > 1);
  return [
    ...(yield* findPhrases(rollouts)).map((phrase): Candidate => ({ kind: 'phrase', ...phrase })),
    ...named('tool', ({ tools }) => tools),
    ...named('finding', ({ findings }) => findings),
    ...columns,
  ];
}

/** Units are sets of rollouts. This gives a feature's share in each, or the rank of its mean, which no outlier can sway. */
export function valuesIn(members: number[][], strata: string[], rollouts: number): (feature: Candidate) => Values {
  const unitOf = new Int32Array(rollouts).fill(-1);
  for (const [unit, own] of members.entries()) for (const rollout of own) unitOf[rollout] = unit;
  const shares = new Float64Array(members.length);
  return (feature) => {
    if (feature.kind === 'metric') {
      const means = members.map((own) => Math.fround(meanOf(own.map((rollout) => at(feature.numbers, rollout)))));
      const known = [...means.keys()].filter((unit) => !Number.isNaN(means[unit]));
      const ranks = new Map<number, number>();
      const sorted = known.sort((a, b) => at(means, a) - at(means, b));
      for (const tied of groupBy(sorted, (unit) => means[unit]).values()) {
        const rank = (ranks.size + tied.length / 2) / known.length;
        for (const unit of tied) ranks.set(unit, rank);
      }
      // Centred, so that a unit without the number counts as ordinary.
      const alike = [...groupBy(known, (unit) => strata[unit]).values()];
      const centred = (own: number[], mean: number) => own.map((unit) => (ranks.get(unit) ?? 0) - mean);
      const values = alike.flatMap((own) => centred(own, meanOf(centred(own, 0))));
      return { units: alike.flat(), values };
    }
    const units: number[] = [];
    for (const holder of feature.holders) {
      const unit = unitOf[holder] ?? -1;
      if (unit < 0) continue;
      if (!shares[unit]) units.push(unit);
      shares[unit] = (shares[unit] ?? 0) + 1;
    }
    const values = units.map((unit) => at(shares, unit) / at(members, unit).length);
    for (const unit of units) shares[unit] = 0;
    return { units, values };
  };
}

/** Two phrases are one thing if they share a word and most of the rarer one's rollouts, or have nearly the same rollouts. */
function overlaps(head: Phrase & { isHeld: Uint8Array }, { words, holders }: Phrase): boolean {
  const all = head.isHeld.length;
  const own = head.holders.length;
  const other = holders.length;
  const sharesWord = words.some((word) => head.words.includes(word));
  if (!sharesWord && Math.min(own, other) < 0.6 * Math.max(own, other)) return false;
  const both = holders.reduce((total, holder) => total + (head.isHeld[holder] ?? 0), 0);
  if (sharesWord && both >= 0.6 * Math.min(own, other)) return true;
  return (all * both - own * other) / Math.sqrt(own * other * (all - own) * (all - other)) >= 0.95;
}

function maskOf(holders: Int32Array, rollouts: number): Uint8Array {
  const mask = new Uint8Array(rollouts);
  for (const holder of holders) mask[holder] = 1;
  return mask;
}

function describe(candidate: Candidate, isUp: boolean, rollouts: Rollout[]) {
  const share = (feature: string, term: string, has: boolean[]) => ({
    feature,
    isMean: false,
    numbers: has.map(Number),
    select: () => ({ term, has }),
  });
  if (candidate.kind === 'phrase') {
    const { text, term, has, pattern } = termOf(candidate, rollouts);
    return { ...share(text, term, has), pattern };
  }
  if (candidate.kind !== 'metric') {
    const has = Array.from(maskOf(candidate.holders, rollouts.length), Boolean);
    return share(candidate.name, `${candidate.kind}=${quoted(candidate.name)}`, has);
  }
  const { name, numbers } = candidate;
  if (FLAG_COLUMNS.some((flag) => flag === name)) return share(name, `${name}:true`, numbers.map(Boolean));
  const feature = name.replace(/^metrics\./, '');
  const isTaken = [...RUN_COLUMNS, 'text', 'tool', 'label'].includes(feature);
  const select = (from: number, to: number) => {
    const digits = Math.ceil(Math.log10(Math.abs(from + to) / Math.abs(to - from))) + 1;
    const cut = Number(((from + to) / 2).toPrecision(Math.min(10, Math.max(2, digits || 2))));
    return {
      term: `${quoted(isTaken ? name : feature)}${isUp ? '>' : '<'}${cut}`,
      has: numbers.map((own) => (isUp ? own > cut : own < cut)),
    };
  };
  return { feature: isTaken ? name : feature, isMean: true, numbers, select };
}

/** The strongest of each kind, with overlapping phrases in one row. */
export function* rowsOf(scored: Scored[], rollouts: Rollout[]) {
  const strength = ({ feature, score }: Scored) =>
    Math.abs(score) * (1 - (feature.kind === 'phrase' ? COST_OF_A_WORD * (feature.words.length - 1) : 0));
  const rows: Row[] = [];
  const heads: (Phrase & { isHeld: Uint8Array; row: Row })[] = [];
  let more = 0;
  for (const { feature, score } of scored.toSorted((a, b) => strength(b) - strength(a))) {
    const isUp = score > 0;
    const head = feature.kind === 'phrase' && heads.find((own) => own.row.isUp === isUp && overlaps(own, feature));
    if (head) {
      const text = head.row.merged.length < MERGED_LISTED && spell(feature, rollouts);
      if (text && !` ${head.row.feature} `.includes(` ${text} `)) head.row.merged.push(text);
    } else if (sum(rows, ({ kind }) => Number(kind === feature.kind)) >= ROWS_OF_A_KIND) more++;
    else {
      const whole = feature.kind === 'phrase' ? { ...feature, words: grow(feature, rollouts) } : feature;
      const row = { kind: whole.kind, isUp, score: Math.abs(score), merged: [], ...describe(whole, isUp, rollouts) };
      rows.push(row);
      if (whole.kind === 'phrase') heads.push({ ...whole, row, isHeld: maskOf(whole.holders, rollouts.length) });
      yield;
    }
  }
  return { rows: rows.sort((a, b) => b.score - a.score), more };
}
