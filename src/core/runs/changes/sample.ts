import { checkTrace } from '../../checks/check';
import type { CheckSettings } from '../../checks/settings';
import { at, groupBy, sum } from '../../support/lists';
import { shuffled } from '../../support/random';
import { count } from '../../support/words';
import { foldCase, sampledTexts, toolsCalled } from '../../text/sampled-text';
import { wholeText } from '../../trace/message';
import { summarise } from '../../trace/summary';
import { quoted } from '../filter';
import { requiredParts } from '../filter-syntax';
import type { OpenedTrace, openTraces } from '../open-trace';
import type { RowTable } from '../table';
import type { ChangesQuery, RunChanges } from './result';

/** What a scan for changes needs of a run. */
export interface ScannedRun {
  table: RowTable;
  select(filter: string): Promise<Int32Array>;
  open(ids: string[]): ReturnType<typeof openTraces>;
  /** Absent where no checks are run. */
  checks?: CheckSettings;
}

/** Rows of one run. Where two sides are compared, the first is before and the second after. */
export interface Side {
  run: ScannedRun;
  rows: number[];
}

export type Scope = Pick<RunChanges, 'scope' | 'run' | 'otherRuns' | 'notes'> & { sides: Side[] };

/** All that is kept of a rollout. Missing numbers are NaN. */
export interface Rollout {
  id: string;
  side: number;
  step: number;
  group: string;
  env: string;
  task: string;
  /** The end of its first prompt, and its replies, both in lower case. */
  prompt: string;
  texts: string[];
  isUndecoded: boolean;
  tools: string[];
  findings: string[];
  reward: number;
  advantage: number;
  /** By column. */
  numbers: Record<string, number | null>;
}

const PROMPT_LENGTH = 1000;
/** A sample takes several groups of a task at once, since a task's groups are compared with each other. */
const GROUPS_OF_A_TASK = 8;
const MOST_OF_A_GROUP = 64;

/** A filter for the rollouts that pass all of these, to which more terms can be added. */
export const both = (...filters: (string | undefined)[]) =>
  filters
    .flatMap((filter) => filter?.trim() || [])
    .map((filter) => (requiredParts(filter)?.[0]?.kind === 'or' ? `(${filter})` : filter))
    .join(' ');

/** The same rollouts in two logs, such as a trainer's own and ours, have the same numbers at every step. */
function isCopy(table: RowTable, rows: number[], others: number[]): boolean {
  if (rows.length !== others.length) return false;
  const columns = (['reward', 'advantage', ...table.metrics.map((name) => `metrics.${name}` as const)] as const)
    .map((name) =>
      [rows, others].map((own) =>
        own
          .map((row) => [table.number('step', row) || 0, table.number(name, row)] as const)
          .sort(([a, x], [b, y]) => a - b || x - y)
          .map(([, value]) => value),
      ),
    )
    .filter((both) => both.every((values) => values.every(Number.isFinite) && new Set(values).size > 1));
  const isSame = ([own = [], other = []]: number[][]) => own.every((x, each) => Math.abs(x - at(other, each)) < 1e-3);
  return columns.length > 0 && columns.every(isSame);
}

/** The rows to compare: of one run unless the sides are two runs, and without evaluation unless a side is nothing else. */
export async function scopeOf(run: ScannedRun, { filter, before, after }: ChangesQuery): Promise<Scope> {
  const { table } = run;
  const all = Array.from(await run.select(filter));
  const [first, second] = await Promise.all(
    [before, after].map(async (side) => (side?.trim() ? new Set(await run.select(side)) : undefined)),
  );
  const notes: string[] = [];
  const terms = [filter];
  let sides = [all];
  if (first || second) {
    const isBefore = (row: number) => first?.has(row) ?? !second?.has(row);
    const isAfter = (row: number) => second?.has(row) ?? !first?.has(row);
    sides = [all.filter((row) => isBefore(row) && !isAfter(row)), all.filter((row) => isAfter(row) && !isBefore(row))];
    const shared = sum(all, (row) => Number(isBefore(row) && isAfter(row)));
    if (shared) notes.push(`Left out for being on both sides: ${count(shared, 'rollout')}.`);
  }

  const isTraining = (row: number) => table.words[table.number('split', row)] !== 'eval';
  if (sides.every((rows) => rows.some(isTraining)) && !sides.flat().every(isTraining)) {
    sides = sides.map((rows) => rows.filter(isTraining));
    terms.push('split!=eval');
    notes.push('Evaluation rollouts are left out. The filter split=eval looks at them alone.');
  }

  const runOf = (row: number) => table.words[table.number('run', row)] ?? '';
  const scored = (rows: number[]) => sum(rows, (row) => Number(!Number.isNaN(table.number('reward', row))));
  const runs = [...groupBy(sides.flat(), runOf)].sort(([, a], [, b]) => b.length - a.length || scored(b) - scored(a));
  const [name, own = []] = runs.find(([each]) => sides.every((rows) => rows.some((row) => runOf(row) === each))) ?? [];
  const otherRuns = runs
    .filter(([other]) => name !== undefined && other !== name)
    .map(([name, rows], each, listed) => ({
      name,
      isCopy: [own, ...listed.slice(0, each).map(([, earlier]) => earlier)].some((one) => isCopy(table, one, rows)),
    }));
  if (otherRuns.length) {
    sides = sides.map((rows) => rows.filter((row) => runOf(row) === name));
    terms.push(`run=${quoted(name ?? '')}`);
    for (const copy of otherRuns.filter((other) => other.isCopy))
      notes.push(`The run ${copy.name} is another log of the same rollouts, so it is not counted again.`);
  }
  const scope = both(...terms);
  return {
    scope,
    run: otherRuns.length ? name : undefined,
    otherRuns,
    notes,
    sides: sides.map((rows) => ({ run, rows })),
  };
}

/** Compares two runs that were opened apart. `refuse` makes the error for a side that holds several runs itself. */
export async function scopeOfTwo(
  runs: [before: ScannedRun, after: ScannedRun],
  { filter, before, after }: ChangesQuery,
  refuse: (side: 'before' | 'after', term: string) => Error,
): Promise<Scope> {
  const scopes = [
    await scopeOf(runs[0], { filter: both(filter, before) }),
    await scopeOf(runs[1], { filter: both(filter, after) }),
  ];
  for (const [side, { otherRuns, run }] of scopes.entries())
    if (otherRuns.some(({ isCopy }) => !isCopy)) throw refuse(side ? 'after' : 'before', `run=${quoted(run ?? '')}`);
  const notes = [...new Set(scopes.flatMap((scope) => scope.notes))];
  return { scope: both(filter), otherRuns: [], notes, sides: scopes.flatMap(({ sides }) => sides) };
}

/** The groups in a random order, so that whatever is read first is a fair sample. */
export function groupsToRead(sides: Side[]) {
  const groups = sides.flatMap(({ run, rows }, side) => {
    const { table } = run;
    const taskOf = (row: number) => table.words[table.number('task', row)];
    const groupOf = (row: number) => table.words[table.number('group', row)] ?? taskOf(row) ?? row;
    const byStep = groupBy(rows, (row) => `${side} ${table.number('step', row)} ${groupOf(row)}`);
    return Array.from(byStep, ([group, members]) => ({ run, side, group, members, task: taskOf(at(members, 0)) }));
  });
  const shuffle = shuffled();
  const batches = [...groupBy(shuffle(groups), ({ task, group }) => task ?? group).values()].flatMap((own) => [
    ...groupBy(own.entries(), ([each]) => Math.floor(each / GROUPS_OF_A_TASK)).values(),
  ]);
  return shuffle(batches)
    .flat()
    .map(([, { run, side, group, members }]) => {
      const rows = members.length > MOST_OF_A_GROUP ? shuffle(members).slice(0, MOST_OF_A_GROUP) : members;
      return { run, side, group, ids: rows.map((row) => at(run.table.ids, row)) };
    });
}

export function readRollout(opened: OpenedTrace, { checks }: ScannedRun, side: number, group: string): Rollout {
  const { trace, vocabulary } = opened;
  const summary = summarise(trace);
  const texts = sampledTexts(trace, vocabulary);
  const given = trace.nodes.slice(0, texts[0]?.node);
  const written = given.map(({ message }) => wholeText(message)).join('\n');
  const ids = () => given.flatMap(({ tokenIds }) => Array.from(tokenIds.subarray(-PROMPT_LENGTH / 4))).join(' ');
  const prompt = foldCase((written.trim() || ids()).slice(-PROMPT_LENGTH));
  const { reward, turns, meanLogprob, mismatch } = summary;
  return {
    id: trace.id,
    side,
    group,
    step: summary.step ?? Number.NaN,
    env: `${summary.env} ${summary.agent}`,
    task: summary.task ?? prompt,
    prompt,
    texts: texts.map(({ text = '' }) => foldCase(text)),
    isUndecoded: texts.some(({ text }) => text === undefined),
    tools: toolsCalled(trace, vocabulary, texts),
    findings: checks ? checkTrace(trace, opened, checks).findings.map(({ rule }) => rule) : [],
    reward: reward ?? Number.NaN,
    advantage: summary.advantage ?? Number.NaN,
    numbers: {
      ...Object.fromEntries(Object.entries(summary.metrics).map(([name, value]) => [`metrics.${name}`, value])),
      reward,
      turns,
      meanLogprob,
      mismatch,
      sampled: summary.tokens ? summary.sampled : null,
      truncated: Number(summary.truncated),
      ok: Number(summary.ok),
    },
  };
}
