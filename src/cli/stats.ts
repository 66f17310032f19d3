import type { Command } from 'commander';
import { describeUndecided, type ValueStats } from '../core/runs/run-source';
import { ShapeError } from '../core/support/shape-error';
import { ABSENT, decimal, ellipsis, integer } from '../core/support/words';
import { UsageError } from '../server/usage-error';
import { openSelection, runsIn, withFilterOption } from './open-run';
import { type CommonOptions, collect, withCommonOptions } from './options';
import { columns, print, printJson, warn } from './terminal';

interface Options extends CommonOptions {
  filter?: string;
  by?: string;
  share?: string[];
  json?: boolean;
}

export function addStats(program: Command): void {
  withFilterOption(withCommonOptions(program.command('stats')))
    .description("give a run's means and shares, for each value of a column")
    .argument('<path>', 'a trace file or run folder')
    .option('--by <column>', 'a column or metric, such as step, task or outcome; also tool and label')
    .option('--share <terms>', 'add the share of rollouts that match this filter (repeatable)', collect)
    .option('--json', 'print one JSON object per value')
    .action((path: string, _own: unknown, command: Command) => stats(path, command.optsWithGlobals()));
}

const percent = (share: number | null) => (share === null ? ABSENT : `${decimal(100 * share, 1)}%`);

async function stats(path: string, options: Options): Promise<void> {
  const { by, filter = '', share: shares = [] } = options;
  const { run } = await openSelection(path, options, { measure: true, asks: [by ?? '', ...shares] });
  const { metrics } = await run.info();
  const texts = [...shares, ...metrics.map((name) => `metrics.${name}`)];
  await run.readAllFor(filter, texts, by);
  const { values, plots, undecided } = await run.breakdown(by, filter, texts).catch((error: unknown) => {
    throw error instanceof ShapeError ? new UsageError(`--by: ${error.message}.`) : error;
  });
  for (const { text, isMean, error, undecided } of plots.slice(0, shares.length)) {
    if (error || isMean)
      throw new UsageError(`--share: ${error ?? `"${text}" is a number; compare it, as in ${text}>0`}.`);
    if (undecided) warn(`--share ${text}: ${describeUndecided(undecided)}. They are left out of the share.`);
  }
  if (undecided) warn(`--by ${by}: ${describeUndecided(undecided)}. They are left out.`);
  if (!values.length) throw new UsageError(`${path}: no rollout could be counted. --tokenizer names a tokenizer.`);
  const runs = await runsIn(run, filter);
  if (by !== 'run' && runs.length > 1)
    warn(`${runs.length} runs are counted together. --by run lists them, and --filter run=NAME picks one.`);

  const named = (line: ValueStats, names: string[], prefix = '') =>
    Object.fromEntries(names.map((name) => [name, line[`plot:${prefix}${name}`] ?? null]));
  if (options.json) {
    for (const line of values) {
      // These keys are a public contract: add, never rename. A column's name gives way to a figure of the same name.
      const { value, split, rollouts, reward, sampled, truncated, forks, zeroAdvantage, mismatch } = line;
      await printJson({
        ...(by && { [by]: value }),
        ...{ value, ...(split && { split }), rollouts, reward, sampled, truncated, forks, zeroAdvantage, mismatch },
        metrics: named(line, metrics, 'metrics.'),
        shares: named(line, shares),
      });
    }
    return;
  }
  type Column = [heading: string, cell: (line: ValueStats) => string];
  const figures: Column[] = [
    ['split', ({ split }) => split ?? ABSENT],
    ['rollouts', ({ rollouts }) => integer(rollouts)],
    ['reward', ({ reward }) => decimal(reward, 3)],
    ...shares.map((text): Column => [text, (line) => percent(line[`plot:${text}`] ?? null)]),
    ['sampled', ({ sampled }) => decimal(sampled, 1)],
    ['truncated', ({ truncated }) => percent(truncated)],
    ['forks', ({ forks }) => decimal(forks, 2)],
    ['zeroAdvantage', ({ zeroAdvantage }) => percent(zeroAdvantage)],
    ['mismatch', ({ mismatch }) => decimal(mismatch, 4)],
    ...metrics.map((name): Column => [name, (line) => decimal(line[`plot:metrics.${name}`], 3)]),
  ];
  const shown = figures.filter(([heading, cell]) => heading !== by && values.some((line) => cell(line) !== ABSENT));
  if (by)
    shown.unshift([by, ({ value }) => (value === null ? ABSENT : ellipsis(String(value).replace(/\s+/g, ' '), 60))]);
  const rows = values.map((line) => shown.map(([, cell]) => cell(line)));
  await print(columns([shown.map(([heading]) => heading), ...rows]).join('\n'));
}
