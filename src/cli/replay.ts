import { setMaxListeners } from 'node:events';
import { join } from 'node:path';
import { type Command, Option } from 'commander';
import { describeCoverage } from '../core/replay/coverage';
import { type CallVerdict, MAX_CONCURRENCY, type ReplayOptions } from '../core/replay/job';
import { describeVerdict } from '../core/replay/verdict';
import { count, decimal, integer } from '../core/support/words';
import { ProxyError } from '../server/calls/upstream-request';
import { chooseFolders } from '../server/folders';
import { Recorder } from '../server/recordings/recorder';
import { runBatch } from '../server/replay/batch';
import { UsageError } from '../server/usage-error';
import { openSelection, type Selection, withSelectionOptions } from './open-run';
import { numberFrom, parseObject, withCommonOptions } from './options';
import { print, printJson, showProgress, warn } from './terminal';
import { openSelected } from './tokenizer-option';
import { chooseUpstreams, type UpstreamOptions, withUpstreamOptions } from './upstream-options';

interface Options extends UpstreamOptions, ReplayOptions, Selection {
  concurrency: number;
  json?: boolean;
}

export function addReplay(program: Command): void {
  withSelectionOptions(withUpstreamOptions(withCommonOptions(program.command('replay'))))
    .description('send recorded calls to a server again, or score their tokens')
    .argument('<path>', 'a trace file or run folder')
    .addOption(new Option('--mode <mode>', 'what to do with each call').choices(['resend', 'score']).default('resend'))
    .option('--model <name>', 'the model to ask for (default: the first listed)')
    .addOption(
      new Option('--send <what>', 'ids where the vocabulary is shown to fit, or always one of the two')
        .choices(['auto', 'ids', 'messages'])
        .default('auto'),
    )
    .option('--sampling <json>', 'fields to change in every call; null unsets one', parseObject)
    .option('--concurrency <n>', 'calls at a time', numberFrom(1, MAX_CONCURRENCY), 4)
    .option('--json', 'print one JSON object per call')
    .action((path: string, _own: unknown, command: Command) => replay(path, command.optsWithGlobals()));
}

async function replay(path: string, options: Options): Promise<void> {
  const [upstream, ...others] = await chooseUpstreams(options);
  if (!upstream || others.length) throw new UsageError('Give one --upstream URL to replay to.');
  const { run, ids } = await openSelection(path, options);

  const dataFolder = chooseFolders(options.dataDir, process.env).data;
  const recorder = new Recorder(join(dataFolder, 'recordings'));
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  process.once('SIGINT', () => stopping.abort());
  const tally = { calls: 0, failed: 0 };
  await runBatch({
    upstream,
    options,
    recorder,
    dataFolder,
    warn,
    concurrency: options.concurrency,
    signal: stopping.signal,
    sources: await openSelected(run, ids, options),
    async onProgress({ verdict, tracesDone, requests }) {
      if (verdict) {
        tally.calls++;
        tally.failed += Number(verdict.error !== null);
        showProgress('');
        await (options.json ? printJson(verdict) : print(describeInWords(verdict)));
      }
      showProgress(`${integer(tracesDone)} of ${count(ids.length, 'trace')}, ${count(requests, 'request')}`);
    },
  }).catch((error: unknown) => {
    if (!stopping.signal.aborted) throw error instanceof ProxyError ? new UsageError(error.message) : error;
  });
  showProgress('');
  const saved = recorder.run?.file?.name;
  await recorder.close();
  warn(
    `${stopping.signal.aborted ? 'Stopped after ' : ''}${count(tally.calls, 'call')}, ${integer(tally.failed)} failed.${saved ? ` The results are in ${saved}` : ''}`,
  );
  if (tally.failed === tally.calls) throw new UsageError('No call could be replayed.');
}

function describeInWords(verdict: CallVerdict): string {
  const { trace, node, same, meanAbsLogprobDelta, meanRatio, mismatchKl, promptDifference, sent, error } = verdict;
  const facts = [
    error,
    describeCoverage(verdict),
    describeVerdict(verdict),
    meanAbsLogprobDelta !== null && `mean |Δ logprob| ${decimal(meanAbsLogprobDelta)}`,
    same === null && meanRatio !== null && `ratio ${decimal(meanRatio)}, KL ${decimal(mismatchKl)}`,
    promptDifference !== null && `the server renders the prompt differently from token ${integer(promptDifference)}`,
    sent && `sent as ${sent}`,
  ];
  return [
    `${trace}${node === null ? '' : ` node ${node}`}: ${facts.filter(Boolean).join(', ')}`,
    ...verdict.notes.map((note) => `  ${note}`),
  ].join('\n');
}
