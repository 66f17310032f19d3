import { randomBytes } from 'node:crypto';
import type { Texts } from '../../core/recordings/line';
import { type ExchangeLine, RECORDING_VERSION } from '../../core/recordings/line';
import { lineOf, type ProxiedCall, textsOf } from '../../core/recordings/recorded-trace';
import { applyResult, startReplay } from '../../core/replay/apply';
import { branchTasks } from '../../core/replay/branch';
import type { CallVerdict, ReplayOptions, ReplayProgress } from '../../core/replay/job';
import { writeReplayLine } from '../../core/replay/line';
import { replaysOf } from '../../core/replay/replays';
import { resendTasks } from '../../core/replay/resend';
import type { ReplayResult } from '../../core/replay/result';
import { scoreTasks } from '../../core/replay/score';
import type { ReplayServer } from '../../core/replay/server';
import type { Replay, Task, TaskResult } from '../../core/replay/tasks';
import { temperatureWarning, verdictOf } from '../../core/replay/verdict';
import { checkVocabulary, type VocabularyFit } from '../../core/replay/vocabulary-check';
import type { TraceRecord } from '../../core/runs/run-source';
import { fromUtf8 } from '../../core/support/bytes';
import { forEachLimited } from '../../core/support/concurrency';
import { errorText } from '../../core/support/words';
import type { Vocabulary } from '../../core/tokenizer/vocabulary';
import type { Trace } from '../../core/trace/trace';
import { KeptCalls } from '../calls/kept-calls';
import type { Recorder } from '../recordings/recorder';
import type { ProbeServices } from '../upstreams/probe-folder';
import type { Upstream } from '../upstreams/registry';
import { explainFileError, UsageError } from '../usage-error';
import { connect } from './connect';

type TraceToReplay =
  | { run: string; trace: Trace; record: TraceRecord; tokenizer?: string; vocabulary?: Vocabulary }
  | { id: string; error: string };

export interface Batch extends ProbeServices {
  upstream: Upstream;
  options: ReplayOptions;
  concurrency: number;
  /** Read only as they are reached, so that a batch holds few traces at a time. */
  sources: AsyncIterable<TraceToReplay>;
  recorder: Recorder;
  signal: AbortSignal;
  onProgress(progress: ReplayProgress): unknown;
}

const TASKS = { resend: resendTasks, score: scoreTasks, branch: branchTasks };
const NO_FIGURES = {
  same: null,
  firstDifference: null,
  recordedOffset: null,
  meanAbsLogprobDelta: null,
  sent: null,
  promptDifference: null,
  meanRatio: null,
  mismatchKl: null,
  scoredTokens: null,
  replyTokens: null,
};

/** The recorded trace that one source's results go into. */
class ResultWriter {
  private trace: Trace;
  private opening?: string;
  private previousCall?: { call: number; texts: Texts };

  constructor(
    private readonly recorder: Recorder,
    private readonly source: Extract<TraceToReplay, { trace: Trace }>,
    mode: ReplayOptions['mode'],
  ) {
    const {
      run,
      trace,
      record: { bytes, ...location },
    } = source;
    // Branches gather in one graph for as long as its recording is the one being written.
    if (mode === 'branch' && replaysOf(trace) && recorder.run?.id === run) {
      this.trace = trace;
      return;
    }
    // A location's `run` is a folder within the opened path, and an origin's is the opened run's id.
    const origin = { ...location, run, trace: trace.id, tokenizer: source.tokenizer };
    this.trace = startReplay(randomBytes(16).toString('hex'), trace, origin);
    this.opening = writeReplayLine({
      tokenloupe: RECORDING_VERSION,
      trace: this.trace.id,
      type: 'source',
      origin,
      record: fromUtf8(bytes),
    });
  }

  /** Each re-sent call repeats most of the one before. Branches stand alone, since several jobs add them to one trace. */
  private exchangeLine(call: ProxiedCall, mode: ReplayResult['mode']): ExchangeLine {
    const base = this.previousCall;
    if (mode === 'branch') return lineOf(this.trace.id, 0, call);
    const line = lineOf(this.trace.id, (base?.call ?? 0) + 1, call, base);
    this.previousCall = { call: line.call, texts: textsOf(line, new Map(base && [[base.call, base.texts]])) };
    return line;
  }

  async add(
    withoutWire: ReplayResult,
    calls: ProxiedCall[],
  ): Promise<Pick<ReplayProgress, 'verdict' | 'added' | 'run' | 'result'>> {
    const exchanges = calls.map((call) => this.exchangeLine(call, withoutWire.mode));
    const result = { ...withoutWire, exchanges: calls.length ? exchanges : undefined };
    const trace = applyResult(this.trace, result, this.source.vocabulary);
    const lines = [
      this.opening,
      writeReplayLine({ tokenloupe: RECORDING_VERSION, trace: trace.id, type: 'result', result }),
    ];
    this.trace = trace;
    this.opening = undefined;
    const [run] = await Promise.all(lines.flatMap((line) => (line ? this.recorder.saveReplay(trace, line) : []))).catch(
      (error: unknown) => {
        throw new UsageError(`The results cannot be saved in ${this.recorder.folder}: ${explainFileError(error)}.`);
      },
    );
    if (!trace.nodes[result.node]?.sampled && result.mode === 'score' && !result.error)
      return { run, result: trace.id };
    const verdict: CallVerdict = { trace: this.source.trace.id, ...verdictOf(trace, result), result: trace.id };
    const warning = result.mode === 'score' && verdict.meanRatio !== null && temperatureWarning(trace, result.node);
    return {
      run,
      result: trace.id,
      verdict: warning ? { ...verdict, notes: [...verdict.notes, warning] } : verdict,
      added: replaysOf(trace)?.results.at(-1)?.added,
    };
  }
}

/** Replays every source. A failed call is a result like any other, and what has finished is kept if the batch is stopped. */
export async function runBatch({
  upstream,
  options,
  concurrency,
  sources,
  recorder,
  signal,
  onProgress,
  ...services
}: Batch): Promise<void> {
  const counts = { tracesDone: 0, requests: 0 };
  const serverFor = await connect(services, upstream, options.model, signal);
  const server = serverFor(() => undefined);

  async function* work(): AsyncGenerator<() => Promise<unknown>> {
    for await (const source of sources) {
      const skip = (trace: string, error: string) =>
        onProgress({
          ...counts,
          tracesDone: ++counts.tracesDone,
          verdict: { trace, node: null, ...NO_FIGURES, error, notes: [], result: null },
        });
      if ('error' in source) {
        await skip(source.id, source.error);
        continue;
      }
      const { trace, vocabulary } = source;
      let fit: Promise<VocabularyFit> | undefined;
      const replay: Replay = {
        server,
        trace,
        options,
        vocabulary,
        vocabularyFit: () => (fit ??= checkVocabulary(server, trace, vocabulary)),
      };
      const tasks = TASKS[options.mode](replay);
      if (!tasks.length) await skip(trace.id, 'There is no model call to replay here.');
      const results = new ResultWriter(recorder, source, options.mode);
      let left = tasks.length;
      for (const task of tasks) {
        yield async () => {
          const kept = new KeptCalls();
          const recording = serverFor((call) => {
            kept.add(call);
            onProgress({ ...counts, requests: ++counts.requests });
          });
          const done = await perform(task, recording);
          if (kept.calls[0] && kept.omitted) kept.calls[0].exchange.proxy.sideCallsOmitted = kept.omitted;
          for (const result of done)
            await onProgress({ ...(await results.add(result, kept.calls.splice(0))), ...counts });
          if (!--left && !signal.aborted) await onProgress({ ...counts, tracesDone: ++counts.tracesDone });
        };
      }
    }
  }

  async function perform({ nodes, run }: Task, recording: ReplayServer): Promise<ReplayResult[]> {
    const start = Date.now() / 1000;
    const failed = (error: unknown): TaskResult[] =>
      signal.aborted ? [] : nodes.map((node) => ({ node, notes: [], error: errorText(error) }));
    const results = await run(recording).catch(failed);
    return results.map((result) => ({
      ...result,
      mode: options.mode,
      upstream: server.name,
      model: server.model,
      start,
      end: Date.now() / 1000,
    }));
  }

  await forEachLimited(work(), concurrency, signal, (step) => step());
}
