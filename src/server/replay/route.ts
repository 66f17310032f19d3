import { setMaxListeners } from 'node:events';
import { Hono } from 'hono';
import { HTTPException } from 'hono/http-exception';
import { type ReplayJob, type ReplayProgress, replayJobSchema } from '../../core/replay/job';
import { HISTORY_RUN } from '../../core/replay/replays';
import { openTraces } from '../../core/runs/open-trace';
import { toUtf8 } from '../../core/support/bytes';
import type { Vocabulary } from '../../core/tokenizer/vocabulary';
import { streamLines } from '../json-lines';
import type { History } from '../recordings/history';
import type { Recorder } from '../recordings/recorder';
import { jsonBody } from '../request-json';
import type { OpenRun } from '../runs/host';
import type { ProbeServices } from '../upstreams/probe-folder';
import type { Upstreams } from '../upstreams/registry';
import { runBatch } from './batch';

interface Parts extends ProbeServices {
  upstreams: Upstreams;
  recorder: Recorder;
  history: History;
  allRuns(): Promise<OpenRun[]>;
  vocabularyFor(upstream: { tokenizer?: string }, name: string | undefined): Promise<Vocabulary | undefined>;
}

/** A trace of a dropped run comes with its record, since the server has no such run. */
async function openJob({ allRuns, history, vocabularyFor }: Parts, { run: id, traces }: ReplayJob) {
  const run = (await allRuns()).find((each) => each.id === id);
  const sent = new Map(traces.map((trace) => [trace.id, trace.record]));
  const record = async (traceId: string) => {
    const given = sent.get(traceId);
    if (!given) return (await (id === HISTORY_RUN ? history : run)?.record(traceId)) ?? null;
    const { file, line, slot, fallbackId, text } = given;
    return { file, line, slot, fallbackId, bytes: toUtf8(text) };
  };
  const settings = (await run?.info())?.settings ?? {};
  return openTraces({ record }, { id, settings }, sent.keys(), async (name) => ({
    vocabulary: await vocabularyFor({}, name),
  }));
}

export function replayRoute(parts: Parts) {
  return new Hono().post('/', jsonBody(replayJobSchema), (c) => {
    const job = c.req.valid('json');
    const upstream = parts.upstreams.get(job.upstream);
    if (!upstream) throw new HTTPException(404, { message: `No upstream is named "${job.upstream}".` });
    return streamLines<ReplayProgress>(c, async (onProgress, signal) => {
      setMaxListeners(0, signal);
      return runBatch({
        ...parts,
        ...job,
        upstream,
        sources: await openJob(parts, job),
        signal,
        onProgress,
      });
    });
  });
}
