import { expose, proxy } from 'comlink';
import type { TraceContext } from '../../core/checks/report';
import { type PackedTrace, unpackTrace } from '../../core/recordings/lazy-wire';
import type { TraceRecord } from '../../core/runs/run-source';
import { traceToSend } from '../../core/runs/sent-trace';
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

/** What the page parses itself runs here, so that it never stalls. The rules and the index load when they are first asked for. */
const reader = {
  open: async (...args: Parameters<typeof openDropped>) =>
    proxy(await (await import('./dropped-run')).openDropped(...args)),
  check: async (trace: PackedTrace, table: Uint8Array | undefined, context: TraceContext) =>
    (await import('../../core/checks/explain')).reportOn(unpackTrace(trace), vocabularyOf(table), context),
  /** It fetches the record too, so that reading goes on while the page is busy drawing. */
  async trace(url: string, traceId: string, table?: Uint8Array) {
    const record = await fetchRecord(url);
    return record && traceToSend(record, traceId, vocabularyOf(table));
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
