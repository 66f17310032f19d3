import { expose, proxy } from 'comlink';
import type { TraceContext } from '../../core/checks/report';
import { describeLocation } from '../../core/formats/pick-trace';
import { type PackedTrace, packTrace, unpackTrace } from '../../core/recordings/lazy-wire';
import { openTrace } from '../../core/runs/open-trace';
import type { TraceRecord } from '../../core/runs/run-source';
import { sameItems } from '../../core/support/bytes';
import { indentJson } from '../../core/support/indent-json';
import { recordText } from '../../core/support/record-reader';
import { TOKENIZER_CONFIG } from '../../core/tokenizer/status';
import { Vocabulary } from '../../core/tokenizer/vocabulary';
import type { openDropped } from './dropped-run';
import { fetchRecord } from './responses';

let latest: Vocabulary | undefined;

/** The same object for the same table, so that a growing recording is read on from where it stopped. */
function vocabularyOf(table: Uint8Array | undefined): Vocabulary | undefined {
  if (table && !(latest && sameItems(latest.table, table))) latest = new Vocabulary(table);
  return table && latest;
}

/** Everything that parses a file runs here, so that the page never stalls on one. What the first page can do without loads later. */
const reader = {
  open: async (...args: Parameters<typeof openDropped>) =>
    proxy(await (await import('./dropped-run')).openDropped(...args)),
  check: async (trace: PackedTrace, table: Uint8Array | undefined, context: TraceContext) =>
    (await import('../../core/checks/explain')).reportOn(unpackTrace(trace), vocabularyOf(table), context),
  /** Given an address, it fetches the record too, so that reading goes on while the page is busy drawing. */
  async loadTrace(from: TraceRecord | string, traceId: string, table?: Uint8Array) {
    const record = typeof from === 'string' ? await fetchRecord(from) : from;
    if (!record) return null;
    const { trace } = await openTrace(record, traceId, {}, async () => ({ vocabulary: vocabularyOf(table) }));
    return { packed: packTrace(trace), source: describeLocation(record) };
  },
  formatRecord: ({ bytes }: TraceRecord) => indentJson(recordText(bytes)),
  /** `beside` holds the texts of the model's other files, by name. */
  async readTokenizer(file: Blob, beside: Record<string, string>) {
    const { readTokenizer } = await import('../../core/tokenizer/tokenizer-files');
    const { withTemplate } = await import('../../core/template/with-template');
    const vocabulary = await readTokenizer(await file.text(), async () => beside[TOKENIZER_CONFIG]);
    return (await withTemplate(vocabulary, beside)).table;
  },
};

export type Reader = typeof reader;
expose(reader);
