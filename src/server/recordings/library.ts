import { existsSync, type Stats } from 'node:fs';
import { readdir, rename, rm, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { HTTPException } from 'hono/http-exception';

import type { RecordingInfo } from '../../core/runs/run-source';
import type { OpenRun, RunHost } from '../runs/host';
import { recordingRunId } from '../runs/run-ids';
import type { Recorder } from './recorder';
import { eraseWhenDue, moveToTrash, takeFromTrash } from './trash';

const EXTENSION = '.jsonl';

/** The recordings in the data folder. Each is a run, indexed only once it is looked at. */
export class Library {
  private readonly earlier = new Map<string, OpenRun>();
  /** By name. With the inode, a file that takes another's name is not mistaken for it. */
  private readonly known = new Map<string, { inode: number; id: Promise<string> }>();

  constructor(
    private readonly recorder: Recorder,
    private readonly host: RunHost,
  ) {
    void eraseWhenDue(recorder.folder);
  }

  /** Newest first. */
  async list(): Promise<RecordingInfo[]> {
    const files = (await readdir(this.recorder.folder).catch(() => [])).filter((file) => file.endsWith(EXTENSION));
    for (const name of this.known.keys()) if (!files.includes(name + EXTENSION)) this.known.delete(name);
    const found = await Promise.all(
      files.map(async (file): Promise<RecordingInfo[]> => {
        const entry = await stat(join(this.recorder.folder, file)).catch(() => undefined);
        const name = file.slice(0, -EXTENSION.length);
        const live = this.liveRunNamed(name);
        return entry?.isFile()
          ? [
              {
                name,
                run: await this.idOf(name, entry, live?.id),
                bytes: entry.size,
                modified: entry.mtimeMs / 1000,
                live: live !== undefined,
              },
            ]
          : [];
      }),
    );
    return found.flat().sort((a, b) => b.modified - a.modified);
  }

  async runs(): Promise<OpenRun[]> {
    const listed = (await this.list()).filter(({ live }) => !live);
    for (const [name, { id }] of this.earlier)
      if (!listed.some((each) => each.name === name && each.run === id)) this.earlier.delete(name);
    for (const { name, run: id } of listed.filter((each) => !this.earlier.has(each.name))) {
      const run = await this.host.open({ id, path: this.pathOf(name), name, isRecording: true }).catch(() => undefined);
      if (run) this.earlier.set(name, run);
    }
    return [
      ...(this.recorder.run ? [this.recorder.run] : []),
      ...listed.flatMap(({ name }) => this.earlier.get(name) ?? []),
    ];
  }

  async rename(name: string, newName: string): Promise<void> {
    await this.require(name);
    await this.recorder.exclusively(async () => {
      if (name !== newName && existsSync(this.pathOf(newName)))
        throw new HTTPException(409, { message: `There is already a recording named "${newName}".` });
      await rename(this.pathOf(name), this.pathOf(newName));
      const live = this.liveRunNamed(name);
      if (live?.file) {
        live.files.name = newName;
        live.file.name = this.pathOf(newName);
      }
    });
    this.recorder.emit('change');
  }

  async remove(name: string, undoable = false): Promise<void> {
    await this.require(name);
    if (this.liveRunNamed(name)) await this.recorder.close();
    await (undoable ? moveToTrash : rm)(this.pathOf(name));
    this.recorder.emit('change');
  }

  async restore(name: string): Promise<void> {
    const erased = new HTTPException(404, { message: `No deleted recording named "${name}" is still on disk.` });
    if (basename(name) !== name) throw erased;
    await this.recorder.exclusively(async () => {
      if (existsSync(this.pathOf(name)))
        throw new HTTPException(409, { message: `Another recording is now named "${name}".` });
      if (!(await takeFromTrash(this.pathOf(name)))) throw erased;
    });
    this.recorder.emit('change');
  }

  /** The live recording has had its id since before it had a file, and is only noted for later launches. */
  private async idOf(name: string, { ino: inode, size }: Stats, liveId?: string): Promise<string> {
    const firstId = liveId ?? recordingRunId(name);
    if (!size) return firstId;
    let known = this.known.get(name);
    if (known?.inode !== inode) known = { inode, id: this.host.ids.ofRecording(this.pathOf(name), firstId) };
    this.known.set(name, known);
    const id = await known.id;
    return liveId ?? id;
  }

  private liveRunNamed(name: string) {
    return this.recorder.run?.files.name === name ? this.recorder.run : undefined;
  }

  /** Only a listed name is ever turned into a path. */
  async require(name: string): Promise<void> {
    if (!(await this.list()).some((each) => each.name === name))
      throw new HTTPException(404, { message: `No recording is named "${name}".` });
  }

  pathOf(name: string): string {
    return join(this.recorder.folder, name + EXTENSION);
  }
}
