import { type FindModel, type OpenedTrace, openTraces } from '../runs/open-trace';
import type { RunSource } from '../runs/run-source';
import { count, errorText } from '../support/words';
import { marksByTrace } from '../trace/notes';
import { exportCsv } from './csv';
import type { Exporter, HtmlParts } from './exporter';
import type { ExportFormat } from './formats';
import { exportHtml } from './html';
import { exportParquet } from './parquet';
import { type ExportReport, MOST_REMARKS } from './report';
import { exportSamples } from './samples';
import { exportVerifiers } from './verifiers';

export const EXPORTERS: Record<ExportFormat, Exporter> = {
  verifiers: exportVerifiers,
  samples: exportSamples,
  csv: exportCsv,
  parquet: exportParquet,
  html: exportHtml,
};

export class NothingToExport extends Error {}

export interface ExportJob {
  run: Pick<RunSource, 'info' | 'matching' | 'record' | 'notes'>;
  findModel?: FindModel;
  onOpened?(opened: OpenedTrace): void;
  ids: string[];
  format: ExportFormat;
  html?: HtmlParts;
  /** Kept up to date as the export goes on. */
  report: ExportReport;
  /** Gets every remark, where the report keeps only the first few. */
  onRemark?(remark: string): void;
  /** Called to show progress, let other work run, or stop by throwing. */
  betweenTraces?(): void | Promise<void>;
}

/** The bytes of one file. Throws `NothingToExport` rather than give an empty one. */
export async function* exportSelection(job: ExportJob): AsyncGenerator<Uint8Array> {
  const { run, ids, format, report, findModel } = job;
  if (!ids.length) throw new NothingToExport('No rollout matches the filter.');
  report.selected = ids.length;

  const remark = (text: string) => {
    if (report.remarkCount++ < MOST_REMARKS) report.remarks.push(text);
    job.onRemark?.(text);
  };
  const note = (id: string, change: string) => remark(`Trace ${id}: ${change}.`);
  const leaveOut = (id: string, cause: string) => {
    report.leftOut++;
    remark(`Trace ${id} is left out: ${cause.replace(/\.$/, '')}.`);
  };
  const info = await run.info();
  const evaluations = new Set(format === 'samples' ? await run.matching('split=eval') : []);
  const others = ids.filter((id) => !evaluations.has(id));
  // Evaluation by itself can only have been asked for, as when a model's answers are gathered to train another.
  const wanted = others.length ? others : ids;
  report.read = report.leftOut = ids.length - wanted.length;
  if (!others.length) remark('These are all evaluation rollouts. A model that is trained on them has seen its test.');
  if (report.leftOut) remark(`Left out of the training samples: ${count(report.leftOut, 'evaluation rollout')}.`);
  const marks = await run
    .notes()
    .then(marksByTrace, (error: unknown) => void remark(`Labels and notes are left out. ${errorText(error)}`));
  async function* rollouts() {
    for await (const opened of openTraces(run, info, wanted, findModel)) {
      await job.betweenTraces?.();
      if ('error' in opened) leaveOut(opened.id, opened.error);
      else {
        job.onOpened?.(opened);
        yield { ...opened, marks: marks?.get(opened.trace.id) };
      }
      report.read++;
    }
  }

  yield* EXPORTERS[format](rollouts(), { runName: info.name, html: job.html, metrics: info.metrics, leaveOut, note });
  if (report.leftOut === ids.length) throw new NothingToExport('Nothing was exported: every rollout was left out.');
  report.done = true;
}
