import { setImmediate } from 'node:timers/promises';
import type { Context } from 'hono';
import { LRUCache } from 'lru-cache';
import * as z from 'zod/mini';
import { EXPORT_FORMAT_IDS, EXPORT_FORMATS, exportFileName } from '../../core/export/formats';
import { type ExportReport, emptyReport } from '../../core/export/report';
import type { FindModel } from '../../core/runs/open-trace';
import type { RunSource } from '../../core/runs/run-source';
import { decode } from '../../core/support/decode';
import { errorText } from '../../core/support/words';
import { readViewer } from '../export-file';
import { UsageError } from '../usage-error';

const querySchema = z.object({
  format: z.enum(EXPORT_FORMAT_IDS),
  filter: z._default(z.string(), ''),
  ticket: z.optional(z.string()),
});

/** A download cannot say what it left out. The page names it with `ticket=X`, and then asks for its report. */
const reports = new LRUCache<string, ExportReport>({ max: 32 });
export const exportReport = (ticket: string) => reports.get(ticket) ?? null;

export async function exportRun(c: Context, run: RunSource, findModel: FindModel, webRoot: string): Promise<Response> {
  const { format, filter, ticket } = decode(querySchema, c.req.query());
  const report = emptyReport();
  if (ticket) reports.set(ticket, report);
  const stop = () => {
    if (!report.done) report.error ??= 'The download was cancelled.';
  };
  c.req.raw.signal.addEventListener('abort', stop);
  const fail = (error: unknown): never => {
    report.error ??= errorText(error);
    throw error;
  };
  const refuse = (error: unknown) => fail(new UsageError(errorText(error)));

  const { exportSelection, NothingToExport } = await import('../../core/export');
  const chunks = exportSelection({
    run,
    format,
    report,
    findModel,
    html: { readViewer: () => readViewer(webRoot), contextOf: (id, model) => run.context(id, model) },
    ids: await run.matching(filter).catch(refuse),
    async betweenTraces() {
      await setImmediate();
      if (report.error) throw new UsageError(report.error);
    },
  });
  // Awaited before the headers, so that an export of nothing is an error and not an empty file.
  const first = await chunks.next().catch((error) => (error instanceof NothingToExport ? refuse : fail)(error));
  const body = new ReadableStream<Uint8Array>({
    start: (controller) => (first.done ? controller.close() : controller.enqueue(first.value)),
    async pull(controller) {
      await setImmediate();
      const { done, value } = await chunks.next().catch(fail);
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: stop,
  });
  return c.body(body, 200, {
    'content-type': EXPORT_FORMATS[format].mediaType,
    'content-disposition': `attachment; filename="${exportFileName((await run.info()).name, format)}"`,
    'cache-control': 'no-store',
    // Otherwise the Node adapter reads ahead to find a length, and takes an early failure for the end of the file.
    'transfer-encoding': 'chunked',
  });
}
