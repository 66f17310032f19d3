import { expose, transfer } from 'comlink';
import { exportSelection } from '../../../core/export';
import type { ExportFormat } from '../../../core/export/formats';
import { type ExportReport, emptyReport } from '../../../core/export/report';
import type { RunSource } from '../../../core/runs/run-source';
import { findMismatch } from '../../../core/text/fit';
import { tokenizerNameOf } from '../../../core/tokenizer/status';
import { Vocabulary } from '../../../core/tokenizer/vocabulary';
import type { Trace } from '../../../core/trace/trace';

export interface ExportRequest {
  format: ExportFormat;
  filter: string;
  /** Used for the traces that ask for `wanted`, if it fits them. */
  tokenizer?: { wanted: string; table: Uint8Array };
}

const PROGRESS_EVERY_MS = 100;

async function exportInWorker(run: RunSource, request: ExportRequest, onReport: (report: ExportReport) => unknown) {
  const { format, filter, tokenizer } = request;
  const { settings } = await run.info();
  const vocabulary = tokenizer && new Vocabulary(tokenizer.table);
  const vocabularyFor = async (trace: Trace) => {
    const isWanted = (tokenizerNameOf(trace, settings) ?? '') === tokenizer?.wanted;
    return vocabulary && isWanted && !findMismatch(trace, vocabulary) ? vocabulary : undefined;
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
    const ids = await run.matching(filter);
    for await (const chunk of exportSelection({ run, ids, format, report, vocabularyFor, betweenTraces })) {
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
