import { expose, transfer } from 'comlink';
import { exportSelection } from '../../../core/export';
import type { HtmlParts } from '../../../core/export/exporter';
import type { ExportFormat } from '../../../core/export/formats';
import { type ExportReport, emptyReport } from '../../../core/export/report';
import type { Params } from '../../../core/links/url-schema';
import type { FindModel } from '../../../core/runs/open-trace';
import type { RunSource } from '../../../core/runs/run-source';
import { Vocabulary } from '../../../core/tokenizer/vocabulary';

export interface ExportRequest {
  format: ExportFormat;
  filter: string;
  /** In place of the filter: one rollout, and the view and selection that it opens with. */
  only?: { traceId: string; opening: Params };
}

export interface ExportSource extends Pick<RunSource, 'info' | 'matching' | 'record' | 'notes' | 'context'> {
  /** The tokenizer that the page shows this model's rollouts with. */
  tableOf(model: string): Promise<Uint8Array | undefined>;
  readViewer(): Promise<string>;
}

const PROGRESS_EVERY_MS = 100;

async function exportInWorker(run: ExportSource, request: ExportRequest, onReport: (report: ExportReport) => unknown) {
  const { format, filter, only } = request;
  const vocabularies = new Map<string, Vocabulary | undefined>();
  const findModel: FindModel = async (name = '') => {
    if (!vocabularies.has(name))
      vocabularies.set(name, await run.tableOf(name).then((table) => table && new Vocabulary(table)));
    return { vocabulary: vocabularies.get(name) };
  };
  const html: HtmlParts = {
    readViewer: () => run.readViewer(),
    contextOf: (id, model) => run.context(id, model),
    opening: only?.opening,
  };
  const report = emptyReport();
  let reportedAt = -Infinity;
  const betweenTraces = () => {
    if (performance.now() - reportedAt < PROGRESS_EVERY_MS) return;
    reportedAt = performance.now();
    onReport(report);
  };
  const chunks: Uint8Array[] = [];
  try {
    const ids = only ? [only.traceId] : await run.matching(filter);
    for await (const chunk of exportSelection({ run, ids, format, html, report, findModel, betweenTraces })) {
      chunks.push(chunk);
    }
  } finally {
    await onReport(report);
  }
  return transfer(
    chunks,
    chunks.map(({ buffer }) => buffer),
  );
}

export type ExportInWorker = typeof exportInWorker;

expose(exportInWorker);
