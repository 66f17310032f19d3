import { type Command, Option } from 'commander';
import type { HtmlParts } from '../core/export/exporter';
import { EXPORT_FORMAT_IDS, type ExportFormat } from '../core/export/formats';
import { describeExport, emptyReport } from '../core/export/report';
import type { RunIndex } from '../core/runs/run-index';
import { fromUtf8 } from '../core/support/bytes';
import { count, integer } from '../core/support/words';
import { checkRun } from '../server/checks/check-run';
import { createChecker } from '../server/checks/checker';
import { CHECK_WORKER } from '../server/checks/threads';
import { readConfig } from '../server/config';
import { checkDestination, readViewer, writeWhole } from '../server/export-file';
import { UsageError } from '../server/usage-error';
import { openSelection, runsIn, type Selection } from './open-run';
import { type CommonOptions, collect, withCommonOptions, workspaceOf } from './options';
import { printable, showProgress, warn, writeOut } from './terminal';
import { modelFinder, warnOfMismatch } from './tokenizer-option';

interface Options extends CommonOptions, Selection {
  format: ExportFormat;
  out?: string;
}

export function addExport(program: Command): void {
  withCommonOptions(program.command('export'))
    .description('write rollouts as verifiers JSONL, training samples, CSV, Parquet or an HTML page')
    .argument('<path>', 'a trace file or run folder')
    .addOption(new Option('--format <format>', 'what to write').choices(EXPORT_FORMAT_IDS).default('verifiers'))
    .option('--out <file>', 'where to write it (default: stdout)')
    .addOption(new Option('--trace <id>', 'only this trace (repeatable)').argParser(collect).conflicts('filter'))
    .option('--filter <terms>', 'only the rollouts that match, as in "reward<0.5 step:10..20"')
    .action((path: string, _own: unknown, command: Command) => exportPath(path, command.optsWithGlobals()));
}

async function exportPath(path: string, options: Options): Promise<void> {
  const { format, out } = options;
  if (out === undefined && format === 'parquet' && process.stdout.isTTY)
    throw new UsageError('Parquet is binary. Give --out FILE, or redirect the output.');
  if (out === undefined && format === 'html' && process.stdout.isTTY)
    throw new UsageError('An HTML page is for a browser. Give --out FILE, or redirect the output.');
  const destination = out === undefined ? undefined : await checkDestination(out, path);
  const { run, ids } = await openSelection(path, options);
  const runs = options.trace?.length ? [] : await runsIn(run, options.filter);
  if (runs.length > 1)
    warn(`${runs.length} runs are exported together: ${runs.join(', ')}. --filter run=NAME picks one.`);
  // Loaded here so that the other commands start without the Parquet writer.
  const { exportSelection, NothingToExport } = await import('../core/export');

  const report = emptyReport();
  const chunks = exportSelection({
    run,
    format,
    report,
    ids: [...new Set(ids)],
    findModel: await modelFinder(options),
    html: format === 'html' ? await htmlParts(run, ids, options) : undefined,
    onOpened: (opened) => warnOfMismatch(opened, options),
    onRemark(remark) {
      showProgress('');
      warn(remark);
    },
    betweenTraces() {
      const sharesTerminal = !destination && process.stdout.isTTY;
      if (!sharesTerminal) showProgress(`${integer(report.read)} of ${count(report.selected, 'rollout')}`);
    },
  });
  try {
    await (destination ? writeWhole(destination, chunks) : writeToStdout(chunks));
  } catch (error) {
    throw error instanceof NothingToExport ? new UsageError(error.message) : error;
  } finally {
    showProgress('');
  }
  warn(describeExport(report));
}

/** The rest of the rollouts' steps is checked too, so that the file has the findings that `check` gives. */
async function htmlParts(run: RunIndex, ids: string[], options: Options): Promise<HtmlParts> {
  const workspace = workspaceOf(options);
  const settings = (await readConfig(options.config)).checks ?? {};
  const checks = { ...workspace, env: { ...workspace.env }, settings, tokenizer: options.tokenizer };
  const { whole } = await checkRun(run, ids, checks, CHECK_WORKER, {
    async onFinding() {},
    onUnreadable: warn,
    onProgress: (done, total) => showProgress(`Checking ${integer(done)} of ${count(total, 'rollout')}`),
  });
  const { files } = createChecker(checks, true);
  return {
    readViewer: () => readViewer(workspace.webRoot),
    contextOf: async (id, model = '') => ({
      settings,
      defaults: await files.defaultsOf(model),
      inRun: whole.forRollout(id),
    }),
  };
}

async function writeToStdout(chunks: AsyncIterable<Uint8Array>): Promise<void> {
  for await (const chunk of chunks) {
    const safe = process.stdout.isTTY ? printable(fromUtf8(chunk).replaceAll('\r\n', '\n')) : chunk;
    await writeOut(safe);
  }
}
