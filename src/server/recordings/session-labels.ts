import { existsSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { HTTPException } from 'hono/http-exception';
import { labelsLineOf, readLabelsLine } from '../../core/formats/recording';
import { type LabelChange, type Labels, mergeLabels } from '../../core/formats/shared/labels';
import { quotedTraceId } from '../../core/recordings/line';
import { linesOfSource } from '../../core/runs/files/lines';
import { asString, tryParseJson } from '../../core/support/json';
import { readRange } from '../runs/find-files';
import type { Library } from './library';
import type { Recorder } from './recorder';
import { RecordingFile } from './recording-file';

interface FileSessions {
  inode: number;
  bytesRead: number;
  sessions: Map<string, { labels: Labels; hasCalls: boolean }>;
}

/** Stores a session's labels in the recording that has its calls, which after a relaunch is not the live one. */
export class SessionLabels {
  private readonly files = new Map<string, FileSessions>();
  /** The earlier recording that a session's last labels went to, and so its next. */
  private readonly lateSessions = new Map<string, string>();
  private queue: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly recorder: Recorder,
    private readonly library: Library,
  ) {}

  ofThisLaunch = (session: string): Labels => this.recorder.run?.labels.get(session) ?? {};

  /** Gives the labels as they now stand, and where they are. */
  change(session: string, change: LabelChange, recording: string | undefined) {
    const { run } = this.recorder;
    if (recording === undefined ? run?.has(session) : recording === run?.files.name)
      return this.recorder.saveLabels(session, change);
    const result = this.queue.then(() =>
      recording === undefined ? this.changeUnknown(session, change) : this.changeEarlier(session, change, recording),
    );
    this.queue = result.catch(() => undefined);
    return result;
  }

  /**
   * A script that is run again uses the same names, so an earlier launch's session is only taken to be meant when it
   * still waits for a reward, and gets one or metrics.
   */
  private async changeUnknown(session: string, change: LabelChange) {
    const late = this.lateSessions.get(session);
    if (late && existsSync(this.library.pathOf(late))) return this.changeEarlier(session, change, late);
    const found = change.reward !== undefined || change.metrics ? await this.findCalls(session) : undefined;
    if (found && found.labels.reward === undefined) {
      this.lateSessions.set(session, found.name);
      return this.changeEarlier(session, change, found.name);
    }
    const note =
      found &&
      `This launch has no call of this session. To change the scored one in "${found.name}", add ?recording=${encodeURIComponent(found.name)}`;
    return { ...(await this.recorder.saveLabels(session, change)), note };
  }

  private async changeEarlier(session: string, change: LabelChange, recording: string) {
    await this.library.require(recording);
    const known = (await this.sessionsIn(recording)).get(session);
    if (!known) throw new HTTPException(404, { message: `The recording "${recording}" has no session "${session}".` });
    await RecordingFile.appendTo(this.library.pathOf(recording), labelsLineOf(session, change));
    return { ...mergeLabels(known.labels, change), recording, hasCalls: known.hasCalls };
  }

  private async findCalls(session: string) {
    const earlier = (await this.library.list()).filter(({ live }) => !live);
    for (const { name } of earlier) {
      const known = (await this.sessionsIn(name)).get(session);
      if (known?.hasCalls) return { name, labels: known.labels };
    }
    return undefined;
  }

  /** Recordings only grow, so each is read once, and its calls are not parsed. */
  private async sessionsIn(recording: string): Promise<FileSessions['sessions']> {
    const path = this.library.pathOf(recording);
    const { ino: inode, size } = await stat(path);
    const known = this.files.get(recording);
    const file: FileSessions =
      known?.inode === inode && known.bytesRead <= size ? known : { inode, bytesRead: 0, sessions: new Map() };
    this.files.set(recording, file);
    const source = { name: path, size, read: readRange.bind(undefined, path) };
    for await (const lines of linesOfSource(source, file.bytesRead)) {
      for (const { end, bytes } of lines.filter(({ terminated }) => terminated)) {
        file.bytesRead = end + 1;
        const id = bytes && asString(tryParseJson(quotedTraceId(bytes) ?? ''));
        if (!id) continue;
        const { labels = {}, hasCalls = false } = file.sessions.get(id) ?? {};
        const change = readLabelsLine(bytes);
        file.sessions.set(id, { labels: mergeLabels(labels, change ?? {}), hasCalls: hasCalls || !change });
      }
    }
    return file.sessions;
  }
}
