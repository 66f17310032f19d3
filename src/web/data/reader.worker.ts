import { expose } from 'comlink';
import type { TraceContext } from '../../core/checks/report';
import { importJson, recordText } from '../../core/formats/json-record';
import { VERIFIERS_IMPORTERS } from '../../core/formats/verifiers/episode';
import { fallbackTraceId, pickTrace } from '../../core/runs/pick-trace';
import type { RunSource, TraceRecord } from '../../core/runs/run-source';
import { indentJson } from '../../core/support/indent-json';
import { Vocabulary } from '../../core/tokenizer/vocabulary';
import type { Trace } from '../../core/trace/trace';
import type { DroppedRun, NamedFile, TableOf } from './dropped-run';

const runs = new Map<string, RunSource>();

/** Everything that parses a file runs here, so that the page never stalls on one. What the first page can do without loads later. */
const reader = {
  async open(run: DroppedRun, tableOf: TableOf): Promise<void> {
    runs.set(run.id, (await import('./dropped-run')).indexFiles(run, tableOf));
  },
  check: async (trace: Trace, table: Uint8Array | undefined, context: TraceContext) =>
    (await import('../../core/checks/explain')).reportOn(trace, table && new Vocabulary(table), context),
  ask(id: string, method: keyof RunSource, args: unknown[]): Promise<unknown> {
    const run = runs.get(id);
    if (!run) throw new Error('This run came from dropped files, which a reload forgets. Drop them again.');
    return Reflect.apply(run[method], run, args);
  },
  async loadTrace(record: TraceRecord, traceId: string, table?: Uint8Array) {
    const imported = importJson(record.bytes, record.fallbackId ?? fallbackTraceId(record.line), VERIFIERS_IMPORTERS);
    if (imported.traces.length) return pickTrace(imported, record, traceId);
    return (await import('../../core/runs/load-trace')).loadTrace(record, traceId, table && new Vocabulary(table));
  },
  formatRecord: ({ bytes }: TraceRecord) => indentJson(recordText(bytes)),
  readTokenizer: async (file: Blob) =>
    (await import('../../core/tokenizer/tokenizer-json')).readTokenizerJson(await file.text()).table,
};

export type Reader = typeof reader;
expose(reader);

export type { NamedFile };
