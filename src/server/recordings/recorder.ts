import { EventEmitter } from 'node:events';
import { basename, dirname } from 'node:path';
import { LRUCache } from 'lru-cache';
import { labelledSession, labelsLineOf, readRecordedLines } from '../../core/formats/recording';
import { type LabelChange, type Labels, mergeLabels, withLabels } from '../../core/formats/shared/labels';
import { readConversationOrNothing } from '../../core/protocols/turns';
import { RECORDING_VERSION, type RecordingLine } from '../../core/recordings/line';
import { jsonOfLine, lineInParts, type ProxiedCall, RecordedTrace, taskOf } from '../../core/recordings/recorded-trace';
import type { Checker } from '../../core/runs/checker';
import { RunIndex } from '../../core/runs/run-index';
import { concatBytes, toUtf8 } from '../../core/support/bytes';
import { at } from '../../core/support/lists';
import { count } from '../../core/support/words';
import { emptyTrace, type Trace } from '../../core/trace/trace';
import { fileNotes, notesFileOf } from '../runs/notes-file';
import { recordingRunId } from '../runs/run-ids';
import { explainFileError } from '../usage-error';
import { RecordingFile } from './recording-file';
import { TraceJoiner } from './trace-joiner';

/** A call that has begun. Until it is saved, the page sees it as it stands. */
export interface OpenCall {
  /** Forgets a try that only showed how the upstream must be asked. */
  withdraw(): void;
  /** Says that more of the reply has arrived. */
  progress(): void;
  /** Resolves when the call is on disk, or is known not to be. It never rejects: forwarding must go on. */
  save(): Promise<void>;
  /** Keeps what an upstream sent after its terminator. */
  saveTail(text: string): Promise<void>;
}

/** The recording of this launch. It has no file until its first call is saved. */
type LiveRun = RunIndex & { file?: RecordingFile; inFlight: Map<ProxiedCall, string>; labels: Map<string, Labels> };

function startRun(name: string, dataFolder: string, checker: Checker | undefined): LiveRun {
  const inFlight = new Map<ProxiedCall, string>();
  const unsavedLines = (traceId: string) =>
    [...inFlight]
      .filter(([, id]) => id === traceId)
      .map(([call], position) =>
        lineInParts(traceId, Number.MAX_SAFE_INTEGER - 1 - position, { ...call, end: undefined }),
      )
      .map((line) => concatBytes(Array.from(jsonOfLine(line), toUtf8)));
  const files = { name, traces: [], configs: [], recording: { live: true }, unsavedLines };
  const id = recordingRunId(name);
  const notes = fileNotes(notesFileOf(dataFolder, id));
  return Object.assign(new RunIndex(id, files, { checker, notes }), { inFlight, labels: new Map() });
}

interface SavedCall {
  run: LiveRun;
  call: number;
}

interface WaitingCall {
  call: ProxiedCall;
  /** Runs in the tick in which the line becomes part of the record. */
  onSaved(place: SavedCall): void;
  /** Why this call alone could not be written. */
  failure?: unknown;
}

const MOST_CALLS_AT_ONCE = 128;

interface RecorderEvents {
  change: [traceId?: string];
  /** A call was not recorded. */
  failure: [message: string];
  warning: [message: string];
}

/** Appends every exchange to this launch's recording. */
export class Recorder extends EventEmitter<RecorderEvents> {
  run?: LiveRun;
  problem?: string;
  private lost = 0;
  private readonly joiner = new TraceJoiner();
  /** Graphs of recent traces. Any other is read back from the file when its next call ends. */
  private readonly recent: LRUCache<string, RecordedTrace>;
  private queue: Promise<unknown> = Promise.resolve();
  /** The last write in the queue, while calls can still join it. A trace has one at most, since its next line builds on it. */
  private batch?: { calls: Map<string, WaitingCall>; written: Promise<void> };

  constructor(
    readonly folder: string,
    private readonly checker?: Checker,
    mostRecent = 2048,
  ) {
    super();
    this.recent = new LRUCache({
      max: mostRecent,
      maxSize: 256 * 2 ** 20,
      sizeCalculation: (trace) => trace.weight + 1,
    });
    this.setMaxListeners(0);
  }

  /** The trace is chosen at the start, so that concurrent calls agree on it whichever ends first. */
  traceFor(
    session: string | undefined,
    { protocol, request }: Pick<ProxiedCall['exchange'], 'protocol' | 'request'>,
  ): string {
    return session ?? this.joiner.traceFor(readConversationOrNothing(protocol, request).messages);
  }

  begin(traceId: string, call: ProxiedCall): OpenCall {
    const started = this.currentRun();
    started.inFlight.set(call, traceId);
    if (!started.has(traceId))
      started.putRow({
        ...emptyTrace(traceId),
        episode: { task: taskOf(call.exchange), errors: [] },
        stopCondition: 'streaming',
      });
    this.emit('change', traceId);
    let saved: SavedCall | undefined;

    return {
      withdraw: () => void started.inFlight.delete(call),
      progress: () => this.emit('change', traceId),
      save: () =>
        this.reported(
          traceId,
          this.saveInBatch(traceId, call, (place) => {
            saved = place;
            started.inFlight.delete(call);
          }),
        ).finally(() => started.inFlight.delete(call)),
      saveTail: (text) =>
        this.reported(
          traceId,
          this.exclusively(async () => {
            if (!saved || saved.run !== (await this.writableRun())) return;
            const line: RecordingLine = {
              tokenloupe: RECORDING_VERSION,
              trace: traceId,
              type: 'tail',
              call: saved.call,
              text: call.redact(text),
            };
            const { file, range } = await this.append(saved.run, JSON.stringify(line));
            saved.run.addLine(traceId, file, range, file.lines);
          }),
        ),
    };
  }

  /** Appends a line of a replay, and lists `trace` as it then stands. Unlike a proxied call, it rejects if that fails. */
  async saveReplay(trace: Trace, json: string): Promise<string> {
    const id = await this.exclusively(async () => {
      const run = await this.writableRun();
      const { file, range } = await this.append(run, json);
      run.putRow(trace);
      run.addLine(trace.id, file, range, file.lines);
      return run.id;
    });
    this.emit('change', trace.id);
    return id;
  }

  /** Resolves, once the change is on disk, with the session's labels as they then stand. */
  async saveLabels(session: string, change: LabelChange) {
    const saved = await this.exclusively(async () => {
      const run = await this.writableRun();
      const { trace } = await this.recorded(run, session);
      const { file, range } = await this.append(run, labelsLineOf(session, change));
      const labels = mergeLabels(run.labels.get(session) ?? {}, change);
      run.labels.set(session, labels);
      run.putRow(labelledSession(trace, labels));
      run.addLine(session, file, range, file.lines);
      const hasCalls = trace.calls.length > 0 || [...run.inFlight.values()].includes(session);
      return { ...labels, recording: run.files.name, hasCalls };
    });
    this.emit('change', session);
    return saved;
  }

  /** Runs `work` between two writes. */
  exclusively<T>(work: () => Promise<T>): Promise<T> {
    this.batch = undefined;
    const result = this.queue.then(work);
    this.queue = result.catch(() => undefined);
    return result;
  }

  /** Flushes and closes the recording. A later call starts a new one. */
  close(): Promise<void> {
    return this.exclusively(() => this.endRun());
  }

  private async endRun(): Promise<void> {
    const file = this.run?.file;
    this.run = undefined;
    this.recent.clear();
    await file?.close();
  }

  /** The live run, after any harm that was done to its file from outside has been mended and told. */
  private async writableRun(): Promise<LiveRun> {
    const run = this.currentRun();
    if (!run.file) return run;
    const path = run.file.name;
    const found = await run.file.recover();
    run.files.name = basename(run.file.name, '.jsonl');
    if (!found) return run;
    if (found === 'cut') await this.endRun();
    this.problem =
      found === 'cut'
        ? `The recording ${path} was cut short while in use, and the calls cut from it are lost. Later calls go to a new recording.`
        : `The recording ${path} was removed while in use. It has been written again${run.file.name === path ? '' : ` as ${run.file.name}`}, with all its calls. To be rid of it, delete it in this instance, under Recordings.`;
    this.emit('warning', this.problem);
    return this.currentRun();
  }

  private async fileOf(run: LiveRun): Promise<RecordingFile> {
    run.file ??= await RecordingFile.create(this.folder, run.files.name);
    return run.file;
  }

  private async append(run: LiveRun, json: string) {
    const file = await this.fileOf(run);
    return { file, range: at(await file.append([[json]]), 0).range };
  }

  /** Calls that end during a write share the next one. One by one, each would wait for the disk twice for every call ahead. */
  private async saveInBatch(traceId: string, call: ProxiedCall, onSaved: WaitingCall['onSaved']): Promise<void> {
    if (!this.batch || this.batch.calls.has(traceId) || this.batch.calls.size === MOST_CALLS_AT_ONCE) {
      const calls = new Map<string, WaitingCall>();
      const written = this.exclusively(() => this.writeBatch(calls));
      this.batch = { calls, written };
    }
    const waiting: WaitingCall = { call, onSaved };
    this.batch.calls.set(traceId, waiting);
    await this.batch.written;
    if (waiting.failure) throw waiting.failure;
  }

  private async writeBatch(calls: Map<string, WaitingCall>): Promise<void> {
    if (this.batch?.calls === calls) this.batch = undefined;
    const run = await this.writableRun();
    const lines = [];
    for (const [traceId, waiting] of calls) {
      try {
        const recorded = await this.recorded(run, traceId);
        lines.push({ traceId, waiting, recorded, ...recorded.write(waiting.call) });
      } catch (error) {
        waiting.failure = error;
      }
    }
    const file = await this.fileOf(run);
    const places = await file.append(lines.map(({ json }) => json));
    for (const [position, { traceId, waiting, recorded, loss, accept }] of lines.entries()) {
      waiting.onSaved({ run, call: recorded.nextCall });
      accept();
      if (loss) {
        this.problem = `Trace "${traceId}": ${loss}`;
        this.emit('warning', this.problem);
      }
      // Deleted first, because the cache weighs a value only when it is new.
      this.recent.delete(traceId);
      this.recent.set(traceId, recorded);
      run.putRow(withLabels(recorded.trace, run.labels.get(traceId) ?? {}));
      const { range, line } = at(places, position);
      run.addLine(traceId, file, range, line);
    }
  }

  private currentRun(): LiveRun {
    this.run ??= startRun(RecordingFile.newName(), dirname(this.folder), this.checker);
    return this.run;
  }

  private async recorded(run: LiveRun, traceId: string): Promise<RecordedTrace> {
    const cached = this.recent.get(traceId);
    const saved = cached ? undefined : await run.savedRecord(traceId);
    return (
      cached ??
      (saved && readRecordedLines(saved.bytes, { graphOnly: true }).recorded) ??
      new RecordedTrace(traceId, { graphOnly: true })
    );
  }

  private async reported(traceId: string, writing: Promise<void>): Promise<void> {
    try {
      await writing;
      if (this.lost) this.problem = `Recording works again, but ${count(this.lost, 'exchange')} could not be written.`;
    } catch (error) {
      const cause = `Recording to ${this.folder} failed: ${explainFileError(error)}. Calls are still forwarded.`;
      this.problem = `${cause} ${count(++this.lost, 'exchange')} not recorded.`;
      this.emit('failure', cause);
    }
    this.emit('change', traceId);
  }
}
