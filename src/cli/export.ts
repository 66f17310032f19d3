import { type Command, Option } from 'commander';
import { EXPORT_FORMAT_IDS, type ExportFormat } from '../core/export/formats';
import { describeExport, emptyReport } from '../core/export/report';
import { fromUtf8 } from '../core/support/bytes';
import { count, integer } from '../core/support/words';
import { checkDestination, writeWhole } from '../server/export-file';
import { UsageError } from '../server/usage-error';
import { openSelection, type Selection } from './open-run';
import { type CommonOptions, collect, withCommonOptions } from './options';
import { printable, showProgress, warn, writeOut } from './terminal';
import { modelFinder, warnOfMismatch } from './tokenizer-option';

interface Options extends CommonOptions, Selection {
  format: ExportFormat;
  out?: string;
}

export function addExport(program: Command): void {
  withCommonOptions(program.command('export'))
    .description('write rollouts as verifiers JSONL, training samples, CSV or Parquet')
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
  const destination = out === undefined ? undefined : await checkDestination(out, path);
  const { run, ids } = await openSelection(path, options);
  // Loaded here so that the other commands start without the Parquet writer.
  const { exportSelection, NothingToExport } = await import('../core/export');

  const report = emptyReport();
  const chunks = exportSelection({
    run,
    format,
    report,
    ids: [...new Set(ids)],
    findModel: await modelFinder(options),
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

async function writeToStdout(chunks: AsyncIterable<Uint8Array>): Promise<void> {
  for await (const chunk of chunks) {
    const safe = process.stdout.isTTY ? printable(fromUtf8(chunk).replaceAll('\r\n', '\n')) : chunk;
    await writeOut(safe);
  }
}
