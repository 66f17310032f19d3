import type { ModelInfo } from '../checks/rule-input';
import { errorText } from '../support/words';
import { findMismatch } from '../text/fit';
import { lacksSpans, type Trace } from '../trace/trace';
import { loadTrace } from './load-trace';
import type { RunInfo, RunSettings, RunSource, TraceRecord } from './run-source';
import { tokenizerNameOf } from './tokenizer-name';

/** Finds what is known of a model by its name. */
export type FindModel = (name: string | undefined) => Promise<ModelInfo>;

/** `vocabulary` is there only if it fits the trace. */
export interface OpenedTrace extends ModelInfo {
  trace: Trace;
  record: TraceRecord;
  /** The name of the tokenizer that the trace asks for. */
  tokenizer?: string;
  /** Why the tokenizer that was found is not used. */
  mismatch?: string;
}

/** A record's trace with its tokenizer, as the page, the checks and every command hold it. */
export async function openTrace(
  record: TraceRecord,
  traceId: string,
  settings: RunSettings,
  findModel?: FindModel,
): Promise<OpenedTrace> {
  const stored = loadTrace(record, traceId);
  const tokenizer = tokenizerNameOf(stored, settings);
  const model = (await findModel?.(tokenizer)) ?? {};
  const mismatch = model.vocabulary && findMismatch(stored, model.vocabulary);
  const vocabulary = mismatch ? undefined : model.vocabulary;
  // Only the parsed trace names its tokenizer, so one that needs it to be split into messages is parsed twice.
  const trace = vocabulary && lacksSpans(stored) ? loadTrace(record, traceId, vocabulary) : stored;
  return { ...model, trace, record, tokenizer, vocabulary, mismatch };
}

/** One trace at a time. A trace that cannot be read comes with its cause. */
export async function* openTraces(
  source: Pick<RunSource, 'record'>,
  { id: run, settings }: Pick<RunInfo, 'id' | 'settings'>,
  ids: Iterable<string>,
  findModel?: FindModel,
): AsyncGenerator<(OpenedTrace & { run: string }) | { id: string; error: string }> {
  for (const id of ids) {
    try {
      const record = await source.record(id);
      if (!record) throw new Error('No open run has this trace.');
      yield { run, ...(await openTrace(record, id, settings, findModel)) };
    } catch (error) {
      yield { id, error: errorText(error) };
    }
  }
}
