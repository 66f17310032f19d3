import type { Command } from 'commander';
import { readRecords } from '../core/runs/records';
import { readRunSettings } from '../core/runs/run-files';
import { describeSkipped } from '../core/runs/run-source';
import { count, decimal, ellipsis, integer } from '../core/support/words';
import type { Vocabulary } from '../core/tokenizer/vocabulary';
import { forkLabel } from '../core/trace/fork-words';
import { countForks, findForks } from '../core/trace/forks';
import { describeTrace } from '../core/trace/summary';
import type { Trace } from '../core/trace/trace';
import { findRunFiles } from '../server/runs/find-files';
import { UsageError } from '../server/usage-error';
import { type CommonOptions, withCommonOptions } from './options';
import { print, printJson, warn } from './terminal';
import { vocabularies } from './vocabularies';

interface ShowOptions extends CommonOptions {
  json?: boolean;
}

export function addShow(program: Command): void {
  withCommonOptions(program.command('show'))
    .description('summarise each trace')
    .argument('<path>', 'a trace file or run folder')
    .option('--json', 'print one JSON object per trace')
    .action((path: string, _own: unknown, command: Command) => show(path, command.optsWithGlobals()));
}

async function show(path: string, options: ShowOptions): Promise<void> {
  const files = await findRunFiles(path);
  const { settings } = await readRunSettings(files.configs);
  const vocabularyFor = await vocabularies(options, settings);
  let readable = 0;
  let skippedCount = 0;
  for (const source of files.traces) {
    for await (const { traces, emptyEpisode, skipped, line } of readRecords(source)) {
      const report = (cause: string) => warn(describeSkipped({ file: source.name, line, cause }));
      skipped.forEach(report);
      if (emptyEpisode) {
        const error = emptyEpisode.episode.errors.at(-1);
        report(`episode ${emptyEpisode.id} has no trace${error ? ` (${error.type}: ${error.message})` : ''}`);
      }
      for (const trace of traces) {
        for (const problem of trace.problems) report(`${problem.path}: ${problem.message}`);
        const vocabulary = countForks(trace) || options.tokenizer ? await vocabularyFor(trace) : undefined;
        await (options.json ? printJson(describeTrace(trace, vocabulary)) : print(describeInWords(trace, vocabulary)));
      }
      readable += emptyEpisode ? 1 : traces.length;
      skippedCount += skipped.length;
    }
  }
  if (!readable) throw new UsageError(`${path}: nothing readable was found.`);
  if (skippedCount) warn(`${count(skippedCount, 'record')} skipped; the other ${integer(readable)} loaded.`);
}

function describeInWords(trace: Trace, vocabulary: Vocabulary | undefined): string {
  const { reward, ok, truncated, turns, nodes, branches, reply } = describeTrace(trace, vocabulary);
  const error = trace.errors.at(-1);
  const facts = [
    reward === null ? 'unscored' : `reward ${decimal(reward, 2)}`,
    count(turns, 'turn'),
    count(nodes, 'node'),
    ...(truncated ? ['truncated'] : []),
    ...(ok ? [] : [`failed${error ? `: ${error.type}` : ''}`]),
  ];
  const said = reply && (reply.text || reply.toolCalls.map((call) => `${call.name}(${call.arguments})`).join(' '));
  return [
    [trace.id, trace.episode.task, facts.join(', ')].filter(Boolean).join('  '),
    ...branches.map(({ tokens, sampled, trained }, branch) => {
      const counts = `${count(tokens, 'token')}, ${integer(sampled)} sampled, ${integer(trained)} trained`;
      return `  branch ${branch}: ${tokens ? counts : 'no tokens'}`;
    }),
    ...findForks(trace, vocabulary).map((fork) => {
      const place = fork.offset === null ? '' : `, token ${integer(fork.offset)}`;
      return `  fork at node ${fork.node}${place}: ${forkLabel(fork)}`;
    }),
    ...(said ? [`  reply: ${JSON.stringify(ellipsis(said, 100))}`] : []),
  ].join('\n');
}
