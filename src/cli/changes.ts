import type { Command } from 'commander';
import { findChanges } from '../core/runs/changes/job';
import type { Change, Feature, Ranking, RunChanges } from '../core/runs/changes/result';
import { both, type ScannedRun, type Scope, scopeOf, scopeOfTwo } from '../core/runs/changes/sample';
import {
  figure,
  NO_ADVANTAGE,
  NOTHING_CHANGED,
  NOTHING_REINFORCED,
  ofSteps,
  percent,
} from '../core/runs/changes/words';
import { quoted } from '../core/runs/filter';
import { ABSENT, count, decimal, ellipsis, errorText } from '../core/support/words';
import { readConfig } from '../server/config';
import { UsageError } from '../server/usage-error';
import { openSelection, withFilterOption } from './open-run';
import { type CommonOptions, withCommonOptions } from './options';
import { columns, print, printJson, showProgress, warn } from './terminal';
import { modelFinder } from './tokenizer-option';

interface Options extends CommonOptions {
  filter?: string;
  before?: string;
  after?: string;
  reinforced?: boolean;
  json?: boolean;
}

const BARS = '▁▂▃▄▅▆▇█';
const SPARKLINE_WIDTH = 25;

export function addChanges(program: Command): void {
  withFilterOption(withCommonOptions(program.command('changes')))
    .description("rank what rose or fell in the model's output, and what is being reinforced")
    .argument('<path>', 'a trace file or run folder')
    .argument('[later]', 'a second run, to compare with the first')
    .option('--before <terms>', 'compare these rollouts, as in "step:1..10", with those of --after or all the rest')
    .option('--after <terms>', 'compare these rollouts with those of --before or all the rest')
    .option('--reinforced', 'print only what separates high from low advantage within groups')
    .option('--json', 'print one JSON object per change, strongest first')
    .action((path: string, later: string | undefined, _own: unknown, command: Command) =>
      changes(path, later, command.optsWithGlobals()),
    );
}

async function open(path: string, options: Options): Promise<ScannedRun> {
  const { run } = await openSelection(path, options, { asks: [options.before ?? '', options.after ?? ''] });
  run.decodeWith(await modelFinder(options));
  for (const flag of ['before', 'after'] as const)
    await run.select(options[flag] ?? '').catch((error: unknown) => {
      throw new UsageError(`--${flag}: ${errorText(error)}.`);
    });
  return { ...run.scanned, checks: (await readConfig(options.config)).checks ?? {} };
}

/** One for each run in the path, or one for the two paths together. */
async function scopesOf(path: string, later: string | undefined, options: Options): Promise<Scope[]> {
  const { filter = '', before, after } = options;
  const run = await open(path, later === undefined ? options : { ...options, after: undefined });
  if (later === undefined) {
    const first = await scopeOf(run, { filter, before, after });
    const others = first.otherRuns.filter(({ isCopy }) => !isCopy);
    const narrowed = others.map(async ({ name }) => ({
      ...(await scopeOf(run, { filter: both(filter, `run=${quoted(name)}`), before, after })),
      run: name,
    }));
    return [first, ...(await Promise.all(narrowed))];
  }
  const laterRun = await open(later, { ...options, before: undefined });
  const refuse = (side: string, term: string) =>
    new UsageError(`${side === 'after' ? later : path} holds several runs. Choose one, as in --${side} '${term}'.`);
  return [await scopeOfTwo([run, laterRun], { filter, before, after }, refuse)];
}

async function changes(path: string, later: string | undefined, options: Options): Promise<void> {
  const scopes = await scopesOf(path, later, options);
  const answers: RunChanges[] = [];
  for (const scope of scopes)
    for await (const answer of findChanges(scope)) {
      const [first] = answer.changes.rows;
      const found = first ? `, so far ${nameOf(first)}` : '';
      showProgress(answer.progress < 1 ? `Looking for changes: ${percent(answer.progress)}${found}` : '');
      if (answer.progress === 1) answers.push(answer);
    }
  if (!options.json) return print(answers.map((answer) => describe(answer, options)).join('\n\n'));

  for (const { run, notes, changes, reinforced } of answers) {
    const verdict = options.reinforced
      ? verdictOn(reinforced, NOTHING_REINFORCED)
      : verdictOn(changes, NOTHING_CHANGED);
    const basis = options.reinforced && reinforced.basis === 'reward' ? [NO_ADVANTAGE] : [];
    for (const line of [...verdict, ...basis, ...notes]) warn(answers.length > 1 ? `${run}: ${line}` : line);
  }
  const rows = answers.flatMap(({ changes, reinforced }): Change[] =>
    options.reinforced
      ? reinforced.rows.map((row) => ({ ...row, before: row.low, after: row.high, onset: null }))
      : changes.rows,
  );
  rows.sort((a, b) => b.score - a.score);
  // These keys are a public contract: add, never rename.
  for (const { kind, feature, before, after, onset, rewardWith, rewardWithout, filter } of rows) {
    const figures = options.reinforced ? { low: before, high: after } : { before, after, onset };
    await printJson({ kind, feature, ...figures, rewardWith, rewardWithout, filter });
  }
}

function verdictOn({ rows, more, cannotTell }: Ranking<unknown>, nothing: string): string[] {
  if (cannotTell) return [`Cannot tell. ${cannotTell}`];
  if (more) return [`Not listed: ${count(more, 'weaker result')}.`];
  return rows.length ? [] : [nothing];
}

const nameOf = ({ kind, feature }: Feature) => (kind === 'phrase' ? `"${ellipsis(feature, 40)}"` : feature);

function sparkline({ series, isMean }: Feature): string {
  const width = Math.ceil(series.length / SPARKLINE_WIDTH);
  const points = Array.from({ length: Math.ceil(series.length / width) }, (_, point) => {
    const known = series.slice(point * width, (point + 1) * width).filter((value) => value !== null);
    return known.reduce((total, value) => total + value, 0) / known.length;
  });
  const known = points.filter(Number.isFinite);
  const low = isMean ? Math.min(...known) : 0;
  const high = Math.max(...known);
  return points.map((value) => BARS[Math.round((7 * (value - low)) / (high - low || 1))] ?? ' ').join('');
}

function table<Row extends Feature>(rows: Row[], headings: string[], cellsOf: (row: Row) => string[]): string[] {
  const cells = rows.map((row) => [
    `${row.isUp ? '↑' : '↓'} ${row.kind}`,
    nameOf(row),
    ...cellsOf(row),
    row.rewardWith === null ? ABSENT : `${decimal(row.rewardWith, 2)} / ${decimal(row.rewardWithout, 2)}`,
    row.filter,
  ]);
  return rows.length ? columns([['', '', ...headings, 'Reward with / without', 'Filter'], ...cells]) : [];
}

function describe({ run, read, groups, tried, notes, changes, reinforced }: RunChanges, options: Options): string {
  const changed = [
    'What changed',
    ...table(changes.rows, ['Before', 'After', 'Onset', 'By step'], (row) => [
      figure(row, row.before),
      figure(row, row.after),
      `${row.onset ?? ABSENT}`,
      sparkline(row),
    ]),
    ...verdictOn(changes, NOTHING_CHANGED),
    '',
  ];
  return [
    `${run ? `Run ${run}: ` : ''}${count(read, 'rollout')} in ${count(groups, 'group')}, ${count(tried, 'feature')} tried.`,
    ...notes,
    '',
    ...(options.reinforced ? [] : changed),
    `What is being reinforced${reinforced.groups ? `, in ${count(reinforced.groups, 'group')}${ofSteps(reinforced)}` : ''}`,
    ...(reinforced.basis === 'reward' && reinforced.groups ? [NO_ADVANTAGE] : []),
    ...table(reinforced.rows, ['Low advantage', 'High'], (row) => [figure(row, row.low), figure(row, row.high)]),
    ...verdictOn(reinforced, NOTHING_REINFORCED),
  ].join('\n');
}
