import { proxy, wrap } from 'comlink';
import { exportFileName } from '../../../core/export/formats';
import type { ExportReport } from '../../../core/export/report';
import type { RunInfo } from '../../../core/runs/run-source';
import { api, json } from '../../data/api';
import { sourceOf } from '../../data/run-sources';
import { saveFile } from '../../ui/files';
import type { ExportInWorker, ExportRequest } from './export.worker';

type RunExport = (
  run: RunInfo,
  request: ExportRequest,
  onReport: (report: ExportReport) => void,
  signal: AbortSignal,
) => Promise<void>;

const POLL_EVERY_MS = 250;
const POLLS_BEFORE_START = 120;

/** The browser saves the stream itself, so the download outlives `signal`, which only ends the watching. */
export const downloadFromServer: RunExport = async (run, { format, filter }, onReport, signal) => {
  const route = api.runs[':run'].export;
  const param = { run: encodeURIComponent(run.id) };
  const ticket = crypto.getRandomValues(new Uint32Array(3)).join('-');
  const href = `${route.$url({ param })}?${new URLSearchParams({ format, filter, ticket })}`;
  Object.assign(document.createElement('a'), { href, download: exportFileName(run.name, format) }).click();
  for (let polls = 0; !signal.aborted; polls++) {
    await new Promise((resolve) => setTimeout(resolve, POLL_EVERY_MS));
    const report = await json(route[':ticket'].$get({ param: { ...param, ticket } }));
    if (report) onReport(report);
    else if (polls > POLLS_BEFORE_START) throw new Error('The download did not start. Did the browser block it?');
    if (report?.error) throw new Error(report.error);
    if (report?.done) return;
  }
};

/** A worker of its own keeps both the page and the reader of dropped files responsive. */
export const exportInBrowser: RunExport = async (run, request, onReport, signal) => {
  const worker = new Worker(new URL('./export.worker.ts', import.meta.url), { type: 'module' });
  const stopped = new Promise<never>((_, reject) => {
    signal.addEventListener('abort', () => reject(signal.reason));
    worker.addEventListener('error', () => reject(new Error('The exporter could not be loaded. Reload the page.')));
  });
  try {
    const exported = wrap<ExportInWorker>(worker)(proxy(sourceOf(run.id)), request, proxy(onReport));
    saveFile(exportFileName(run.name, request.format), await Promise.race([exported, stopped]));
  } finally {
    worker.terminate();
  }
};
