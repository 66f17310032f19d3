import { loadTraces } from '../runs/load-trace';
import type { RunSource } from '../runs/run-source';
import { exportCsv } from './csv';
import type { ExportContext, Exporter } from './exporter';
import type { ExportFormat } from './formats';
import { exportParquet } from './parquet';
import { type ExportReport, MOST_REMARKS } from './report';
import { exportSamples } from './samples';
import { exportVerifiers } from './verifiers';

export const EXPORTERS: Record<ExportFormat, Exporter> = {
  verifiers: exportVerifiers,
  samples: exportSamples,
  csv: exportCsv,
  parquet: exportParquet,
};

export class NothingToExport extends Error {}

export interface ExportJob extends Pick<ExportContext, 'vocabularyFor'> {
  run: RunSource;
  ids: string[];
  format: ExportFormat;
  /** Kept up to date as the export goes on. */
  report: ExportReport;
  /** Gets every remark, where the report keeps only the first few. */
  onRemark?(remark: string): void;
  /** The place to show progress, let other work run, or stop by throwing. */
  betweenTraces?(): void | Promise<void>;
}

/** The bytes of one file. Throws `NothingToExport` rather than give an empty one. */
export async function* exportSelection(job: ExportJob): AsyncGenerator<Uint8Array> {
  const { run, ids, format, report, vocabularyFor } = job;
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
  async function* rollouts() {
    for (const id of ids) {
      await job.betweenTraces?.();
      yield* loadTraces(run, [id], leaveOut);
      report.read++;
    }
  }

  const { metrics } = await run.info();
  yield* EXPORTERS[format](rollouts(), { metrics, vocabularyFor, leaveOut, note });
  if (report.leftOut === ids.length) throw new NothingToExport('Nothing was exported: every rollout was left out.');
  report.done = true;
}
