import { expose, transfer } from 'comlink';
import { exportSelection } from '../../../core/export';
import type { ExportFormat } from '../../../core/export/formats';
import { type ExportReport, emptyReport } from '../../../core/export/report';
import type { RunSource } from '../../../core/runs/run-source';
import { Vocabulary } from '../../../core/tokenizer/vocabulary';

export interface ExportRequest {
  format: ExportFormat;
  filter: string;
  /** Used for the traces that ask for `wanted`, if it fits them. */
  tokenizer?: { wanted: string; table: Uint8Array };
}

export type ExportSource = Pick<RunSource, 'info' | 'matching' | 'record' | 'notes'>;

const PROGRESS_EVERY_MS = 100;

async function exportInWorker(run: ExportSource, request: ExportRequest, onReport: (report: ExportReport) => unknown) {
  const { format, filter, tokenizer } = request;
  const vocabulary = tokenizer && new Vocabulary(tokenizer.table);
  const findModel = async (name = '') => (name === tokenizer?.wanted ? { vocabulary } : {});
  const report = emptyReport();
  let reportedAt = -Infinity;
  const betweenTraces = () => {
    if (performance.now() - reportedAt < PROGRESS_EVERY_MS) return;
    reportedAt = performance.now();
    onReport(report);
  };
  const chunks: Uint8Array[] = [];
  try {
    const ids = await run.matching(filter);
    for await (const chunk of exportSelection({ run, ids, format, report, findModel, betweenTraces })) {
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
