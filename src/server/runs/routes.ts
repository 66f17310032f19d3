import { type Context, Hono } from 'hono';
import { HTTPException } from 'hono/http-exception';
import * as z from 'zod/mini';
import { noteChangeSchema } from '../../core/runs/notes';
import { decode } from '../../core/support/decode';
import { tryParseJson } from '../../core/support/json';
import type { Vocabulary } from '../../core/tokenizer/vocabulary';
import { jsonBody, query } from '../request-json';
import { exportReport, exportRun } from './export-route';
import type { OpenRun } from './host';

const filter = z._default(z.string(), '');
const trace = z._default(z.string(), '');
const optional = z.optional(z.string());
const start = z._default(z.coerce.number().check(z.gte(0)), 0);
const limit = z._default(z.coerce.number().check(z.gte(1), z.lte(1000)), 200);
const order = {
  column: z._default(z.string(), 'order'),
  descending: z._default(z.stringbool(), false),
  grouped: z._default(z.stringbool(), true),
  filter,
};
const byFilter = query(z.object({ filter }));
/** Written as JSON, since its items may hold any character. */
const list = z._default(z.string(), '[]');
const itemsOf = (written: string) => decode(z.array(z.string()), tryParseJson(written));
const byTrace = query(z.object({ trace }));
const withTokenizer = query(z.object({ trace, tokenizer: optional }));

function sendBytes(c: Context, bytes: Uint8Array, headers: Record<string, string>) {
  // A response would copy plain bytes, on the proxy's thread, each time that a watched session grows.
  const body = new ReadableStream({
    start(stream) {
      stream.enqueue(bytes);
      stream.close();
    },
  });
  return c.body(body, 200, { ...headers, 'content-length': String(bytes.length) });
}

/** While a client asks after a run, its files are watched. What a poll finds shows in a later answer. */
export async function pollInfo(run: OpenRun) {
  await run.poll();
  return run.info();
}

/** Runs are addressed by id and traces by their own ids, so no request can name a file. */
export function runRoutes(
  openRuns: () => Promise<OpenRun[]>,
  vocabularyFor: (name: string | undefined) => Promise<Vocabulary | undefined>,
  webRoot: string,
) {
  const runOf = async (c: Context) => {
    const run = (await openRuns()).find(({ id }) => id === c.req.param('run'));
    if (!run) throw new HTTPException(404, { message: `No run "${c.req.param('run')}" is open.` });
    return run;
  };
  return new Hono()
    .get('/', async (c) => c.json(await Promise.all((await openRuns()).map(pollInfo))))
    .get('/:run', async (c) => c.json(await pollInfo(await runOf(c))))
    .get('/:run/rows', query(z.object({ ...order, offset: start, limit })), async (c) => {
      const { offset, limit, ...order } = c.req.valid('query');
      return c.json(await (await runOf(c)).rows(order, offset, limit));
    })
    .get('/:run/row', query(z.object({ ...order, trace })), async (c) => {
      const { trace, ...order } = c.req.valid('query');
      return c.json(await (await runOf(c)).findRow(trace, order));
    })
    .get('/:run/matching', byFilter, async (c) => c.json(await (await runOf(c)).matching(c.req.valid('query').filter)))
    .get('/:run/steps', query(z.object({ filter, plots: list })), async (c) => {
      const { filter, plots } = c.req.valid('query');
      return c.json(await (await runOf(c)).steps(filter, itemsOf(plots)));
    })
    .get('/:run/breakdown', query(z.object({ by: z.optional(z.string()), filter, plots: list })), async (c) => {
      const { by, filter, plots } = c.req.valid('query');
      return c.json(await (await runOf(c)).breakdown(by, filter, itemsOf(plots)));
    })
    .get('/:run/previews', query(z.object({ traces: list })), async (c) =>
      c.json(await (await runOf(c)).previews(itemsOf(c.req.valid('query').traces))),
    )
    .get('/:run/tasks', byFilter, async (c) => c.json(await (await runOf(c)).tasks(c.req.valid('query').filter)))
    .get('/:run/findings', byFilter, async (c) => c.json(await (await runOf(c)).findings(c.req.valid('query').filter)))
    .get('/:run/mismatch', byFilter, async (c) => c.json(await (await runOf(c)).mismatch(c.req.valid('query').filter)))
    .get('/:run/mismatch-tokens', byFilter, async (c) =>
      c.json(await (await runOf(c)).mismatchTokens(c.req.valid('query').filter)),
    )
    .get(
      '/:run/changes',
      query(z.object({ filter, before: optional, after: optional, against: optional })),
      async (c) => c.json(await (await runOf(c)).changes(c.req.valid('query'))),
    )
    .get('/:run/check', withTokenizer, async (c) => {
      const { trace, tokenizer } = c.req.valid('query');
      return c.json(await (await runOf(c)).check(trace, tokenizer));
    })
    .get('/:run/context', query(z.object({ trace, model: z.optional(z.string()) })), async (c) => {
      const { trace, model } = c.req.valid('query');
      return c.json(await (await runOf(c)).context(trace, model));
    })
    .get('/:run/notes', async (c) => c.json(await (await runOf(c)).notes()))
    .patch('/:run/notes', jsonBody(noteChangeSchema), async (c) =>
      c.json(await (await runOf(c)).changeNotes(c.req.valid('json'))),
    )
    .post('/:run/recheck', async (c) => c.json((await (await runOf(c)).recheck()) ?? {}))
    .get(
      '/:run/search',
      query(z.object({ query: z.string(), filter, from: start, tokenizer: z.optional(z.string()) })),
      async (c) => {
        const { query, filter, from, tokenizer } = c.req.valid('query');
        return c.json(await (await runOf(c)).search(query, filter, from, tokenizer));
      },
    )
    .put('/:run/tokenizer', query(z.object({ key: z.string(), model: optional })), async (c) => {
      const { key, model } = c.req.valid('query');
      await (await runOf(c)).lendTokenizer(key, model, new Uint8Array(await c.req.arrayBuffer()));
      return c.json({});
    })
    .get('/:run/export/:ticket', (c) => c.json(exportReport(c.req.param('ticket'))))
    .get('/:run/export', async (c) =>
      exportRun(c, await runOf(c), async (name) => ({ vocabulary: await vocabularyFor(name) }), webRoot),
    )
    .get('/:run/trace', withTokenizer, async (c) => {
      const { trace, tokenizer } = c.req.valid('query');
      const bytes = await (await runOf(c)).trace(trace, tokenizer);
      return bytes ? sendBytes(c, bytes, { 'content-type': 'application/octet-stream' }) : c.body(null, 204);
    })
    .get('/:run/record', byTrace, async (c) => {
      const record = await (await runOf(c)).record(c.req.valid('query').trace);
      if (!record) return c.body(null, 204);
      const { bytes, ...location } = record;
      return sendBytes(c, bytes, {
        'content-type': 'application/json',
        'x-record-location': encodeURIComponent(JSON.stringify(location)),
      });
    });
}
