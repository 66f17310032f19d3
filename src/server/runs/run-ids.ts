import { createHash } from 'node:crypto';
import { appendFile, mkdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod/mini';
import type { ByteSource } from '../../core/runs/files/source';
import { firstTraceFiles } from '../../core/runs/open-run';
import { tryParseJson } from '../../core/support/json';
import { isRemote, locationOf } from '../remote/address';
import { specOfPath } from './find-files';

const FILES_READ = 4;
const HEAD_BYTES = 64 * 1024;

const sha256 = (content: string | Uint8Array) => createHash('sha256').update(content).digest('hex');
const digestOf = (head: string | Uint8Array) => sha256(head).slice(0, 16);

/** The id of the first run to be seen at a path. Released links hold these. */
export const idOfPath = (path: string) => sha256(locationOf(path)).slice(0, 8);

export const recordingRunId = (name: string) => `recording-${name}`;

const entrySchema = z.object({
  id: z.string(),
  path: z.string(),
  /** A recording that is also opened by its path is two runs. */
  kind: z.enum(['path', 'recording']),
  /** How its first files begin. With the length, a file is still known after it has grown. */
  heads: z.array(z.object({ length: z.number(), digest: z.string() })),
  /** In a store, the versions of those files, by which it is known without reading them. */
  versions: z.optional(z.array(z.string())),
});
type Entry = z.infer<typeof entrySchema>;

const firstFiles = async (path: string) => firstTraceFiles(await specOfPath('', path), FILES_READ);
const readHeads = (path: string) => firstFiles(path).then(headsOf);

async function headsOf(files: ByteSource[]): Promise<Uint8Array[]> {
  const heads = await Promise.all(files.map((file) => file.read(0, Math.min(file.size, HEAD_BYTES))));
  return heads.filter((head) => head.length);
}

/** One file in common is enough, as trainers compress and delete old ones. */
const isSameRun = (entry: Entry, heads: Uint8Array[], digests = heads.map(digestOf)) =>
  entry.heads.some(({ length, digest }) =>
    heads.some((head, i) => (length < head.length ? digestOf(head.subarray(0, length)) : digests[i]) === digest),
  );

/**
 * Gives a run the id that it had before, even if it has been moved or renamed, and never another run's.
 * Several processes may share the file, so it is only appended to, and an id's last line counts.
 */
export class RunIds {
  private readonly file: string;
  private entries?: Map<string, Entry>;
  private queue: Promise<unknown> = Promise.resolve();

  constructor(readonly dataFolder: string) {
    this.file = join(dataFolder, 'run-ids.jsonl');
  }

  ofPath = (path: string) => this.inTurn(() => this.identify(path, 'path', idOfPath(path)));

  ofRecording = (path: string, firstId: string) => this.inTurn(() => this.identify(path, 'recording', firstId));

  /** For a run that was followed: its files may have been written or replaced since it got its id. */
  update = (id: string) =>
    this.inTurn(async () => {
      const entry = this.entries?.get(id);
      // Nothing is asked of a store on the way out.
      const heads = entry && !isRemote(entry.path) ? await readHeads(entry.path).catch(() => undefined) : undefined;
      if (entry && heads?.length) await this.save(entry, heads);
    });

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.queue.then(work);
    this.queue = result.catch(() => undefined);
    return result;
  }

  private async identify(given: string, kind: Entry['kind'], firstId: string): Promise<string> {
    const files = await firstFiles(given).catch(() => undefined);
    // Opening it will fail too, and say why.
    if (!files) return firstId;
    const path = locationOf(given);
    this.entries ??= await this.read();
    const known = [...this.entries.values()].filter((entry) => entry.kind === kind).reverse();
    const here = known.filter((entry) => entry.path === path);
    const versions = files.flatMap(({ size, version }) => (size && version ? digestOf(`${size} ${version}`) : []));
    const unchanged = versions.length && here.find((entry) => entry.versions?.join() === versions.join());
    if (unchanged) return unchanged.id;
    const heads = await headsOf(files).catch(() => undefined);
    if (!heads) return firstId;
    const found =
      here.find((entry) => isSameRun(entry, heads)) ??
      (await movedHere(known, path, heads)) ??
      here.find((entry) => !entry.heads.length);
    let id = found?.id ?? firstId;
    for (let number = 2; !found && this.entries.has(id); number++) id = `${firstId}-${number}`;
    await this.save({ id, path, kind, versions: versions.length ? versions : undefined }, heads);
    return id;
  }

  private async read(): Promise<Map<string, Entry>> {
    const lines = (await readFile(this.file, 'utf8').catch(() => '')).split('\n');
    const entries = lines.flatMap((line) => entrySchema.safeParse(tryParseJson(line)).data ?? []);
    return new Map(entries.map((entry) => [entry.id, entry]));
  }

  /** If the file cannot be written, ids still hold for as long as runs stay where they are. */
  private async save({ id, path, kind, versions }: Omit<Entry, 'heads'>, heads: Uint8Array[]): Promise<void> {
    const entry = {
      id,
      path,
      kind,
      heads: heads.map((head) => ({ length: head.length, digest: digestOf(head) })),
      versions,
    };
    const line = JSON.stringify(entry);
    if (line === JSON.stringify(this.entries?.get(id))) return;
    this.entries?.set(id, entry);
    await mkdir(this.dataFolder, { recursive: true })
      .then(() => appendFile(this.file, `${line}\n`, { mode: 0o600 }))
      .catch(() => undefined);
  }
}

/** A run that begins the same and is still where it was is not this one: this is its copy. */
async function movedHere(known: Entry[], path: string, heads: Uint8Array[]): Promise<Entry | undefined> {
  // No store is called that the user has not just named, so a run in another is taken to be still there.
  const canLook = (entry: Entry) => !isRemote(entry.path) || [entry.path, path].every((each) => each.startsWith('s3:'));
  const digests = heads.map(digestOf);
  for (const entry of known.filter((each) => canLook(each) && isSameRun(each, heads, digests)))
    if (!isSameRun(entry, await readHeads(entry.path).catch(() => []))) return entry;
  return undefined;
}
