import type { Command } from 'commander';
import { describeLocation } from '../core/formats/pick-trace';
import { summariseSkipped } from '../core/runs/run-source';
import { count, decimal, ellipsis, errorText, integer } from '../core/support/words';
import type { Vocabulary } from '../core/tokenizer/vocabulary';
import { describeForkToken, forkLabel } from '../core/trace/fork-words';
import { findForks } from '../core/trace/forks';
import { describeMarks, type Marks, marksByTrace, NO_MARKS, noteInWords } from '../core/trace/notes';
import { describeTrace, metricsOf } from '../core/trace/summary';
import type { Trace } from '../core/trace/trace';
import { UsageError } from '../server/usage-error';
import { openSelection, type Selection, withSelectionOptions } from './open-run';
import { type CommonOptions, withCommonOptions } from './options';
import { listMessages, listTokens, messagesOf, tokensOf } from './show-contents';
import { print, printJson, warn } from './terminal';
import { openSelected } from './tokenizer-option';

interface ShowOptions extends CommonOptions, Selection {
  json?: boolean;
  messages?: boolean;
  tokens?: boolean;
}

export function addShow(program: Command): void {
  withSelectionOptions(withCommonOptions(program.command('show')))
    .description('summarise each trace')
    .argument('<path>', 'a trace file or run folder')
    .option('--messages', 'add every message in full')
    .option('--tokens', 'add every token, with its id, text and logprob')
    .option('--json', 'print one JSON object per trace')
    .action((path: string, _own: unknown, command: Command) => show(path, command.optsWithGlobals()));
}

async function show(path: string, options: ShowOptions): Promise<void> {
  const { run, ids } = await openSelection(path, options);
  const { skipped, skippedCount, rollouts } = await run.info();
  const marked = await run.notes().then(marksByTrace, (error: unknown) => void warn(errorText(error)));
  let unreadable = 0;
  for await (const opened of await openSelected(run, ids, options)) {
    if ('error' in opened) {
      unreadable++;
      warn(opened.error);
      continue;
    }
    const { trace, record, vocabulary } = opened;
    const report = (cause: string) => warn(`${describeLocation(record)}: ${cause}`);
    if (run.isTraceless(trace.id)) {
      const error = trace.episode.errors.at(-1);
      report(`episode ${trace.id} has no trace${error ? ` (${error.type}: ${error.message})` : ''}`);
      continue;
    }
    for (const problem of trace.problems) report(`${problem.path}: ${problem.message}`);
    const marks = marked?.get(trace.id);
    const messages = options.messages && messagesOf(trace, vocabulary);
    const tokens = options.tokens && tokensOf(trace, vocabulary);
    if (options.json)
      await printJson({
        ...describeTrace(trace, vocabulary),
        ...placeOf(trace),
        ...(marks && describeMarks(trace, marks)),
        messages,
        tokens,
      });
    else
      await print(
        [
          describeInWords(trace, vocabulary),
          ...listMarks(trace, marks),
          ...listMessages(messages || []),
          ...listTokens(tokens || []),
        ].join('\n'),
      );
  }
  if (unreadable === ids.length) throw new UsageError(`${path}: nothing readable was found.`);
  if (skippedCount + unreadable)
    warn(
      `${summariseSkipped({ skipped, skippedCount: skippedCount + unreadable })}; the other ${integer(rollouts - unreadable)} loaded.`,
    );
}

function placeOf(trace: Trace) {
  const { step = null, task = null, group = null } = trace.episode;
  return { step, task, group, metrics: metricsOf(trace) };
}

const listMarks = (trace: Trace, { labels, notes }: Marks = NO_MARKS) => [
  ...(labels.length ? [`  labelled ${labels.join(', ')}`] : []),
  ...notes.map((note) => `  note ${noteInWords(trace, note).replaceAll('\n', '\n    ')}`),
];

function describeInWords(trace: Trace, vocabulary: Vocabulary | undefined): string {
  const { step, group, metrics } = placeOf(trace);
  const { reward, ok, truncated, turns, nodes, branches, reply } = describeTrace(trace, vocabulary);
  const error = trace.errors.at(-1);
  const facts = [
    reward === null ? 'unscored' : `reward ${Number.isNaN(reward) ? 'NaN' : decimal(reward, 2)}`,
    count(turns, 'turn'),
    count(nodes, 'node'),
    ...(truncated ? ['truncated'] : []),
    ...(ok ? [] : [`failed${error ? `: ${error.type}` : ''}`]),
  ];
  const labels = Object.entries({ step, group })
    .concat(Object.entries(metrics).map(([name, value]) => [name, value && Number(value.toPrecision(6))]))
    .filter(([, value]) => value != null);
  const said = reply && (reply.text || reply.toolCalls.map((call) => `${call.name}(${call.arguments})`).join(' '));
  return [
    [trace.id, trace.episode.task, facts.join(', ')].filter(Boolean).join('  '),
    ...(labels.length ? [`  ${labels.map((label) => label.join(' ')).join(', ')}`] : []),
    ...branches.map(({ tokens, sampled, trained }, branch) => {
      const counts = `${count(tokens, 'token')}, ${integer(sampled)} sampled, ${integer(trained)} trained`;
      return `  branch ${branch}: ${tokens ? counts : 'no tokens'}`;
    }),
    ...findForks(trace, vocabulary).map((fork) => {
      const where = [`node ${fork.node}`, describeForkToken(fork)].filter(Boolean).join(', ');
      return `  fork at ${where}: ${forkLabel(fork)}`;
    }),
    ...(said
      ? [`  reply${reply.decoded ? ', decoded from its ids' : ''}: ${JSON.stringify(ellipsis(said, 100))}`]
      : []),
    ...(reply?.decoded === false
      ? ['  reply: only ids, and no tokenizer that fits them. Name one with --tokenizer.']
      : []),
  ].join('\n');
}
