import { randomBytes } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { Hono } from 'hono';
import * as z from 'zod/mini';
import type { Question } from '../../core/compare/comparison';
import {
  type SampleEvent,
  type SampleUpdate,
  sampleEventSchema,
  samplesRequestSchema,
  updateOf,
  WAITING,
} from '../../core/compare/sample-events';
import { sampleOf } from '../../core/compare/samples';
import { engineOf } from '../../core/engines';
import { captureSchema } from '../../core/engines/capture';
import { protocolOf } from '../../core/protocols';
import type { ExchangeReader } from '../../core/protocols/exchange';
import { pathOf } from '../../core/protocols/protocol';
import { sameItems } from '../../core/support/bytes';
import { forEachLimited } from '../../core/support/concurrency';
import { asNumber, withoutUndefined } from '../../core/support/json';
import { errorText } from '../../core/support/words';
import type { CallOptions, CallServices } from '../calls/attempt';
import { callModel } from '../calls/call-model';
import { readRequest } from '../calls/plan';
import { streamLines } from '../json-lines';
import type { Metrics } from '../metrics';
import { jsonBody } from '../request-json';
import type { ProbeServices } from '../upstreams/probe-folder';
import type { Upstreams } from '../upstreams/registry';
import { askSampling } from '../upstreams/sampling';

const CALLS_AT_ONCE = 4;
const ALTERNATIVES = 10;
const UPDATE_INTERVAL_MS = 60;

interface Services extends CallServices, ProbeServices {
  upstreams: Upstreams;
  metrics: Metrics;
}

/** Makes one call, and passes on its reply as it grows. */
async function drawSample(services: Services, options: CallOptions, send: (update: SampleUpdate) => Promise<unknown>) {
  let sent = WAITING;
  let scheduled = false;
  const onProgress = (reader: ExchangeReader) => {
    if (scheduled) return;
    scheduled = true;
    setTimeout(() => {
      scheduled = false;
      // An attempt that has ended may yet be retried, so only the call's result ends the sample.
      if (!reader.isOpen) return;
      const now = sampleOf(reader);
      void send(updateOf(sent, now));
      sent = now;
    }, UPDATE_INTERVAL_MS);
  };
  const count = services.metrics.begin(options.upstream.name, options.request.protocol.id);
  const { reader, turns, result } = await callModel(services, { ...options, onProgress });
  count(result);
  const sample = sampleOf(reader);
  await send(updateOf(sent, { ...sample, tokens: turns[0]?.completion ?? sample.tokens }));
  return reader.reducer.promptIds;
}

/** Draws every column's samples over one of the six connections that a browser allows to a host. */
export function samplesRoute(services: Services) {
  return new Hono().post('/', jsonBody(samplesRequestSchema), (c) => {
    const { samples, columns } = c.req.valid('json');
    const runId = randomBytes(6).toString('hex');
    return streamLines<z.input<typeof sampleEventSchema>>(c, (write, signal) => {
      setMaxListeners(0, signal);
      const send = (event: SampleEvent) => write(z.encode(sampleEventSchema, event));

      async function drawColumn(name: string, question: Question, column: number): Promise<void> {
        const upstream = services.upstreams.get(name);
        if (!upstream) throw new Error(`No upstream is named "${name}".`);
        let answer = await askSampling(services, upstream, question, signal);
        await send({ column, answer });
        const { model, prompt, effective } = answer;
        const rendered = prompt && { ids: prompt.ids, pieces: prompt.pieces?.slice() };
        const engine = engineOf(effective.engine, effective.gateway);
        const protocol = protocolOf(question.dialect);
        const mode = upstream.capture === 'tokens' ? 'exact' : 'tokens';
        const seed = asNumber(question.request.seed);
        const positions = Array.from({ length: samples }, (_, sample) => sample);
        await forEachLimited(positions, CALLS_AT_ONCE, signal, async (sample) => {
          // One seed for all would draw one sample N times.
          const ownSeed = seed === undefined ? undefined : seed + sample;
          const body = withoutUndefined({ model, stream: true, ...question.request, seed: ownSeed });
          const options = {
            upstream,
            engine,
            rendered,
            signal,
            request: readRequest(protocol, pathOf(protocol, engine), body),
            capture: captureSchema.parse({ mode, alternatives: ALTERNATIVES }),
            traceId: `compare-${runId}-${column}`,
          };
          const ids = await drawSample(services, options, (update) => send({ column, sample, update }));
          // The ids that came with a reply are surer than a prompt rendered beside it.
          if (!ids || (answer.prompt && sameItems(ids, answer.prompt.ids))) return;
          answer = { ...answer, prompt: { ids } };
          await send({ column, answer });
        });
      }

      return Promise.all(
        columns.map(({ upstream, question }, column) =>
          drawColumn(upstream, question, column).catch((error) => send({ column, problem: errorText(error) })),
        ),
      );
    });
  });
}
