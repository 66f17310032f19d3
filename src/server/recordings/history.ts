import { readFile } from 'node:fs/promises';
import {
  CONVERSATION_PREFIX,
  entryOf,
  type HistoryCall,
  type HistoryEntry,
  historyCallsIn,
  isHistoryCall,
  oldestFirst,
  recordOf,
} from '../../core/recordings/history';
import { quotedTraceId } from '../../core/recordings/line';
import { lineOf } from '../../core/recordings/recorded-trace';
import { HISTORY_RUN } from '../../core/replay/replays';
import { linesOfSource } from '../../core/runs/files/lines';
import { type ByteRange, readRanges } from '../../core/runs/files/source';
import type { TraceRecord } from '../../core/runs/run-source';
import { fromUtf8, toUtf8 } from '../../core/support/bytes';
import { changeFile } from '../folders';
import { readRange } from '../runs/find-files';
import type { Library } from './library';
import type { Recorder } from './recorder';

interface FileHistory {
  path: string;
  /** Recordings only grow, so each is read once, from where the last look ended. */
  bytesRead: number;
  conversations: Map<string, { ranges: ByteRange[]; entries: HistoryEntry[] }>;
}

const callsAt = async (path: string, ranges: ByteRange[]) =>
  historyCallsIn(fromUtf8(await readRanges({ read: (start, end) => readRange(path, start, end) }, ranges)));

async function readOn(file: FileHistory, size: number): Promise<void> {
  const { path, conversations } = file;
  const source = { name: path, size, read: readRange.bind(undefined, path) };
  const found = new Map<string, ByteRange[]>();
  let { bytesRead } = file;
  for await (const lines of linesOfSource(source, bytesRead)) {
    for (const { start, end, bytes } of lines.filter(({ terminated }) => terminated)) {
      bytesRead = end + 1;
      const id = bytes && quotedTraceId(bytes)?.slice(1, -1);
      if (id?.startsWith(CONVERSATION_PREFIX))
        found.set(id, [...(found.get(id) ?? conversations.get(id)?.ranges ?? []), [start, end]]);
    }
  }
  for (const [id, ranges] of found) {
    // Reading a reply is the costly part, and only a retry can change an entry.
    const known = conversations.get(id)?.entries;
    const entryFor = (call: HistoryCall) =>
      (call.proxy.attempt === 1 && known?.find((entry) => entry.id === call.playground.id)) || entryOf(call);
    conversations.set(id, { ranges, entries: (await callsAt(path, ranges)).map(entryFor) });
  }
  file.bytesRead = bytesRead;
}

/** The playground's calls in every recording of the data folder. */
export class History {
  private files = new Map<string, FileHistory>();
  private reading: Promise<unknown> = Promise.resolve();

  /** A recording is never rewritten, since its lines copy from each other. So deleted ids are listed in `deletedPath`. */
  constructor(
    private readonly recorder: Recorder,
    private readonly library: Library,
    private readonly deletedPath: string,
  ) {}

  /** Oldest first, calls in flight included. */
  async entries(): Promise<HistoryEntry[]> {
    // Taken before the files are read, so that a call that is saved meanwhile is not missed.
    const inFlight = this.inFlight().map(entryOf);
    const saved = (await this.refresh()).flatMap(({ conversations }) =>
      [...conversations.values()].flatMap(({ entries }) => entries),
    );
    const byId = new Map([...saved, ...inFlight].map((entry) => [entry.id, entry]));
    for (const id of await this.deletedIds()) byId.delete(id);
    return [...byId.values()].sort(oldestFirst);
  }

  /** A conversation's saved calls, oldest first, from those that ended at `since`. */
  async calls(conversation: string, since = 0): Promise<HistoryCall[]> {
    const entries = await this.entries();
    const calls = new Map<string, HistoryCall>();
    for (const { path, conversations } of this.files.values()) {
      const { ranges = [], entries: own = [] } = conversations.get(conversation) ?? {};
      if (own.some(({ at }) => at >= since))
        for (const call of await callsAt(path, ranges)) calls.set(call.playground.id, call);
    }
    return entries.flatMap(({ id, at, outcome }) => (at >= since && outcome !== 'pending' && calls.get(id)) || []);
  }

  /** A conversation as one trace's record, which reads as the same nodes as the page shows. */
  async record(conversation: string): Promise<TraceRecord | null> {
    const text = recordOf(await this.calls(conversation));
    return text ? { bytes: toUtf8(text), file: HISTORY_RUN, line: 1, slot: 0 } : null;
  }

  /** As they stand, with no `end`. */
  inFlight(): HistoryCall[] {
    return [...(this.recorder.run?.inFlight ?? [])]
      .filter(([call]) => call.playground)
      .map(([call, trace]) => lineOf(trace, 0, { ...call, end: undefined }))
      .filter(isHistoryCall);
  }

  async remove(id: string): Promise<void> {
    if ((await this.entries()).some((entry) => entry.id === id)) await this.changeDeleted((ids) => [...ids, id]);
  }

  /** Gives false if the call is no longer in any recording. */
  async restore(id: string): Promise<boolean> {
    await this.changeDeleted((ids) => ids.filter((each) => each !== id));
    return (await this.entries()).some((entry) => entry.id === id);
  }

  private changeDeleted(change: (ids: string[]) => string[]): Promise<void> {
    return changeFile(this.deletedPath, async () =>
      change(await this.deletedIds())
        .map((id) => `${id}\n`)
        .join(''),
    );
  }

  private async deletedIds(): Promise<string[]> {
    const text = await readFile(this.deletedPath, 'utf8').catch((error: NodeJS.ErrnoException) =>
      error.code === 'ENOENT' ? '' : Promise.reject(error),
    );
    return text.split('\n').filter(Boolean);
  }

  /** One at a time, or two would add the same lines. */
  private refresh(): Promise<FileHistory[]> {
    const reading = this.reading.then(async () => {
      const files = new Map<string, FileHistory>();
      for (const { name, bytes } of await this.library.list()) {
        const known = this.files.get(name);
        const file: FileHistory =
          known && known.bytesRead <= bytes
            ? known
            : { path: this.library.pathOf(name), bytesRead: 0, conversations: new Map() };
        if (file.bytesRead < bytes) await readOn(file, bytes);
        files.set(name, file);
      }
      this.files = files;
      return [...files.values()];
    });
    this.reading = reading.catch(() => undefined);
    return reading;
  }
}
