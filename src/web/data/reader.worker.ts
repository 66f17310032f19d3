import { expose } from 'comlink';
import { recordText } from '../../core/formats';
import type { ByteSource } from '../../core/runs/lines';
import { loadTrace } from '../../core/runs/load-trace';
import { chooseTraceFiles, isConfigFile, requestPathFor, withRequest } from '../../core/runs/run-files';
import { RunIndex } from '../../core/runs/run-index';
import type { RowOrder, RunInfo, TraceRecord } from '../../core/runs/run-source';
import { indentJson } from '../../core/support/indent-json';
import { readTokenizerJson } from '../../core/tokenizer/tokenizer-json';
import { Vocabulary } from '../../core/tokenizer/vocabulary';

export interface NamedFile {
  /** With the folders it was dropped in, if any. */
  path: string;
  blob: Blob;
}

const runs = new Map<string, RunIndex>();

function runOf(id: string): RunIndex {
  const run = runs.get(id);
  if (!run) throw new Error('This run came from dropped files, which a reload forgets. Drop them again.');
  return run;
}

const sourceOf = ({ path, blob }: NamedFile): ByteSource => ({
  name: path,
  size: blob.size,
  read: async (start, end) => new Uint8Array(await blob.slice(start, end).arrayBuffer()),
});

/** Everything that parses a file runs here, so that the page never stalls on one. */
const reader = {
  async open(id: string, name: string, files: NamedFile[], example?: RunInfo['example']): Promise<void> {
    const sources = files.map(sourceOf);
    const loose = sources.filter((source) => !/\/|\.request\.json$/.test(source.name) && !isConfigFile(source.name));
    const inFolders = chooseTraceFiles(
      sources.filter((source) => source.name.includes('/')).map((source) => source.name),
    );
    const byPath = new Map(sources.map((source) => [source.name, source]));
    const chosen = [...loose, ...inFolders.flatMap((path) => byPath.get(path) ?? [])];
    const traces = await Promise.all(
      chosen.map((source) => withRequest(source, byPath.get(requestPathFor(source.name) ?? ''))),
    );
    runs.set(
      id,
      new RunIndex(id, { name, example, traces, configs: sources.filter((source) => isConfigFile(source.name)) }),
    );
  },
  info: (id: string) => runOf(id).info(),
  rows: (id: string, order: RowOrder, offset: number, limit: number) => runOf(id).rows(order, offset, limit),
  place: (id: string, traceId: string, order: RowOrder) => runOf(id).place(traceId, order),
  matching: (id: string, filter: string) => runOf(id).matching(filter),
  record: (id: string, traceId: string) => runOf(id).record(traceId),
  loadTrace: (record: TraceRecord, traceId: string, table?: Uint8Array) =>
    loadTrace(record, traceId, table && new Vocabulary(table)),
  formatRecord: ({ bytes }: TraceRecord) => indentJson(recordText(bytes)),
  readTokenizer: async (file: Blob) => readTokenizerJson(await file.text()).table,
};

export type Reader = typeof reader;

expose(reader);
