import { createStore, get, update } from 'idb-keyval';
import type { CheckSettings } from '../../core/checks/settings';
import { Checker } from '../../core/runs/checker';
import type { NoteStore } from '../../core/runs/notes';
import { type Folder, findRunFiles, type RunSpec } from '../../core/runs/open-run';
import type { RunFiles } from '../../core/runs/run-files';
import { RunIndex } from '../../core/runs/run-index';
import { digest, toUtf8 } from '../../core/support/bytes';
import { Vocabulary } from '../../core/tokenizer/vocabulary';
import type { BrowserFolder } from './dropped-files';

export type TableOf = (runId: string, model: string) => Promise<Uint8Array | undefined>;

const FILES_READ = 8;
const END_BYTES = 2 ** 19;

const digestOf = (value: unknown) => digest(toUtf8(JSON.stringify(value)));

/**
 * The same files get the same id when they are dropped again, so links and choices find them, and no others.
 * Notes go by the content alone, so they outlast a new name.
 */
async function identify({ name, traces }: RunFiles) {
  const ends = traces
    .slice(0, FILES_READ)
    .flatMap(({ size, read }) => [read(0, Math.min(size, END_BYTES)), read(Math.max(0, size - END_BYTES), size)]);
  const digests = (await Promise.all(ends)).map(digest);
  return {
    id: `dropped-${digestOf([name, traces.map(({ path, size }) => [path, size]), digests]).slice(0, 10)}`,
    notesKey: digestOf([traces.map(({ size }) => size), digests]),
  };
}

const storedNotes = createStore('tokenloupe-notes', 'runs');

const browserNotes = (key: string): NoteStore => ({
  name: 'this browser',
  read: () => get(key, storedNotes),
  change: (edit) => update(key, edit, storedNotes),
});

/** `openRun` for files in the browser. */
export async function openDropped(
  spec: Omit<RunSpec, 'id' | 'folder'> & { id?: string },
  dropped: BrowserFolder,
  settings: CheckSettings,
  tableOf: TableOf,
) {
  const folder: Folder = {
    list: (path) => dropped.list(path),
    async open(path) {
      const blob = await dropped.file(path);
      return {
        name: spec.files ? path : `${spec.name}/${path}`,
        size: blob.size,
        read: async (start, end) => new Uint8Array(await blob.slice(start, end).arrayBuffer()),
      };
    },
  };
  const files = await findRunFiles({ ...spec, folder });
  const { id, notesKey } = spec.id ? { id: spec.id, notesKey: spec.id } : await identify(files);
  const checker = new Checker(settings, {
    vocabularyOf: (name) => tableOf(id, name).then((table) => table && new Vocabulary(table)),
    defaultsOf: async () => undefined,
  });
  return new RunIndex(id, files, { checker, notes: browserNotes(notesKey) });
}
