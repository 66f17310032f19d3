import { type Context, Hono } from 'hono';
import { HTTPException } from 'hono/http-exception';
import * as z from 'zod/mini';
import type { RowOrder } from '../../core/runs/run-source';
import { decode } from '../../core/support/decode';
import { findMismatch } from '../../core/text/fit';
import { tokenizerNameOf } from '../../core/tokenizer/status';
import type { Vocabulary } from '../../core/tokenizer/vocabulary';
import { exportRun } from './export-route';
import type { OpenRun } from './host';

const orderSchema = z.object({
  column: z._default(z.string(), 'order'),
  descending: z._default(z.stringbool(), false),
  filter: z._default(z.string(), ''),
  grouped: z._default(z.stringbool(), true),
});

const pageSchema = z.object({
  offset: z._default(z.coerce.number().check(z.gte(0)), 0),
  limit: z._default(z.coerce.number().check(z.gte(1), z.lte(1000)), 200),
});

const searchSchema = z.object({ query: z.string(), from: z._default(z.coerce.number().check(z.gte(0)), 0) });
const orderOf = (c: Context): RowOrder => decode(orderSchema, c.req.query());

/** Runs are addressed by id and traces by their own ids, so no request can name a file. */
export function runRoutes(
  openRuns: () => Promise<OpenRun[]>,
  vocabularyFor: (name: string | undefined) => Promise<Vocabulary | undefined>,
) {
  const runOf = async (c: Context) => {
    const run = (await openRuns()).find(({ id }) => id === c.req.param('run'));
    if (!run) throw new HTTPException(404, { message: `No run "${c.req.param('run')}" is open.` });
    return run;
  };
  return new Hono()
    .get('/', async (c) => c.json(await Promise.all((await openRuns()).map((run) => run.info()))))
    .get('/:run', async (c) => c.json(await (await runOf(c)).info()))
    .get('/:run/rows', async (c) => {
      const { offset, limit } = decode(pageSchema, c.req.query());
      return c.json(await (await runOf(c)).rows(orderOf(c), offset, limit));
    })
    .get('/:run/place', async (c) => c.json(await (await runOf(c)).place(c.req.query('trace') ?? '', orderOf(c))))
    .get('/:run/matching', async (c) => c.json(await (await runOf(c)).matching(orderOf(c).filter)))
    .get('/:run/steps', async (c) => c.json(await (await runOf(c)).steps(orderOf(c).filter)))
    .get('/:run/findings', async (c) => c.json(await (await runOf(c)).findings(orderOf(c).filter)))
    .get('/:run/check', async (c) => c.json(await (await runOf(c)).check(c.req.query('trace') ?? '')))
    .get('/:run/context', async (c) =>
      c.json(await (await runOf(c)).context(c.req.query('trace') ?? '', c.req.query('model'))),
    )
    .post('/:run/recheck', async (c) => c.json((await (await runOf(c)).recheck()) ?? {}))
    .get('/:run/tasks', async (c) => c.json(await (await runOf(c)).tasks(orderOf(c).filter)))
    .get('/:run/search', async (c) => {
      const { query, from } = decode(searchSchema, c.req.query());
      return c.json(await (await runOf(c)).search(query, orderOf(c).filter, from));
    })
    .get('/:run/export', async (c) => {
      const run = await runOf(c);
      const { settings } = await run.info();
      return exportRun(c, run, async (trace) => {
        const vocabulary = await vocabularyFor(tokenizerNameOf(trace, settings));
        return vocabulary && !findMismatch(trace, vocabulary) ? vocabulary : undefined;
      });
    })
    .get('/:run/record', async (c) => {
      const record = await (await runOf(c)).record(c.req.query('trace') ?? '');
      if (!record) return c.body(null, 204);
      const { bytes, ...place } = record;
      return c.body(bytes as Uint8Array<ArrayBuffer>, 200, {
        'content-type': 'application/json',
        'x-record-place': encodeURIComponent(JSON.stringify(place)),
      });
    });
}
