import { setMaxListeners } from 'node:events';
import { Hono } from 'hono';
import { HTTPException } from 'hono/http-exception';
import { HISTORY_RUN } from '../../core/recordings/history';
import { type ReplayJob, type ReplayProgress, replayJobSchema } from '../../core/replay/job';
import { loadTrace } from '../../core/runs/load-trace';
import { toUtf8 } from '../../core/support/bytes';
import { errorText } from '../../core/support/words';
import { findMismatch } from '../../core/text/fit';
import { tokenizerNameOf } from '../../core/tokenizer/status';
import type { Vocabulary } from '../../core/tokenizer/vocabulary';
import { streamLines } from '../json-lines';
import type { History } from '../recordings/history';
import type { Recorder } from '../recordings/recorder';
import { requestJson } from '../request-json';
import type { OpenRun } from '../runs/host';
import type { Upstreams } from '../upstreams/registry';
import { runBatch, type Source } from './batch';

interface Parts {
  upstreams: Upstreams;
  recorder: Recorder;
  history: History;
  allRuns(): Promise<OpenRun[]>;
  vocabularyFor(upstream: { tokenizer?: string }, name: string | undefined): Promise<Vocabulary | undefined>;
}

async function* sourcesOf(
  { allRuns, history, vocabularyFor }: Parts,
  { run: runId, traces }: ReplayJob,
): AsyncGenerator<Source> {
  const run = (await allRuns()).find(({ id }) => id === runId);
  const settings = (await run?.info())?.settings;
  for (const { id, record: given } of traces) {
    try {
      const record = given
        ? {
            file: given.file,
            line: given.line,
            slot: given.slot,
            fallbackId: given.fallbackId,
            bytes: toUtf8(given.text),
          }
        : await (runId === HISTORY_RUN ? history : run)?.record(id);
      if (!record) throw new Error('No open run has this trace.');
      const trace = loadTrace(record, id);
      const tokenizer = tokenizerNameOf(trace, settings);
      const vocabulary = await vocabularyFor({}, tokenizer);
      yield {
        run: runId,
        trace,
        record,
        tokenizer,
        vocabulary: vocabulary && !findMismatch(trace, vocabulary) ? vocabulary : undefined,
      };
    } catch (error) {
      yield { id, error: errorText(error) };
    }
  }
}

export function replayRoute(parts: Parts) {
  return new Hono().post('/', async (c) => {
    const job = await requestJson(c, replayJobSchema);
    const upstream = parts.upstreams.get(job.upstream);
    if (!upstream) throw new HTTPException(404, { message: `No upstream is named "${job.upstream}".` });
    return streamLines<ReplayProgress>(c, (onProgress, signal) => {
      setMaxListeners(0, signal);
      return runBatch({
        ...job,
        upstream,
        sources: sourcesOf(parts, job),
        recorder: parts.recorder,
        signal,
        onProgress,
      });
    });
  });
}
