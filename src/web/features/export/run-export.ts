import { proxy } from 'comlink';
import { exportFileName, HTML_VIEWER } from '../../../core/export/formats';
import type { ExportReport } from '../../../core/export/report';
import type { RunInfo } from '../../../core/runs/run-source';
import type { Vocabulary } from '../../../core/tokenizer/vocabulary';
import { api, request as fetchFile, json } from '../../data/api';
import { sourceOf } from '../../data/run-sources';
import { findVocabulary, tokenizerOfExample } from '../../data/tokenizers';
import { connectWorker } from '../../data/worker';
import { saveFile } from '../../ui/files';
import type { ExportInWorker, ExportRequest, ExportSource } from './export.worker';

type RunExport = (
  run: RunInfo,
  /** A `vocabulary` is used in place of any that would be found. */
  request: ExportRequest & { vocabulary?: Vocabulary },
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
export const exportInBrowser: RunExport = async (run, { vocabulary, ...request }, onReport, signal) => {
  const worker = new Worker(new URL('./export.worker.ts', import.meta.url), { type: 'module' });
  const { remote, calls } = connectWorker<ExportInWorker>(worker, 'The exporter');
  signal.addEventListener('abort', () => calls.fail(signal.reason));
  const source = sourceOf(run.id);
  // A run of the reader's is already a proxy, which cannot be passed on as it is.
  const forwarded: ExportSource = {
    info: () => source.info(),
    matching: (filter) => source.matching(filter),
    notes: () => source.notes(),
    record: (id) => source.record(id),
    context: (id, model) => source.context(id, model),
    tableOf: async (model) =>
      (vocabulary ?? (await findVocabulary(model, run.example && tokenizerOfExample(run.example), run.id)))?.table,
    readViewer: async () => (await fetchFile(HTML_VIEWER)).text(),
  };
  try {
    saveFile(exportFileName(run.name, request.format), await remote(proxy(forwarded), request, proxy(onReport)));
  } finally {
    worker.terminate();
  }
};
