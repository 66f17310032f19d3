import type { Command } from 'commander';
import { summariseSkipped } from '../core/runs/run-source';
import { count } from '../core/support/words';
import { UsageError } from '../server/usage-error';
import { indexPath, reportSkipped } from './open-run';
import { type CommonOptions, withCommonOptions } from './options';
import { print, printJson } from './terminal';

interface Options extends CommonOptions {
  tokens?: boolean;
  json?: boolean;
}

export function addIndex(program: Command): void {
  withCommonOptions(program.command('index'))
    .description("build a run's cached index ahead of time")
    .argument('<path>', 'a trace file or run folder')
    .option('--tokens', 'also read the token arrays, which the page otherwise does in the background')
    .option('--json', 'print the counts as JSON')
    .action((path: string, _own: unknown, command: Command) => index(path, command.optsWithGlobals()));
}

async function index(path: string, options: Options): Promise<void> {
  const run = await indexPath(path, options, options.tokens);
  await reportSkipped(run);
  const info = await run.info();
  const { episodes, traces, skippedCount: skipped } = info;
  if (!episodes) throw new UsageError(`${path}: nothing readable was found.`);
  await (options.json
    ? printJson({ episodes, traces, skipped })
    : print(
        `${count(episodes, 'episode')}, ${count(traces, 'trace')}, ${summariseSkipped(info) || '0 records skipped'}`,
      ));
}
