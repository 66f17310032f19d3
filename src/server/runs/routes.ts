import { type Context, Hono } from 'hono';
import { HTTPException } from 'hono/http-exception';
import * as z from 'zod/mini';
import type { RunIndex } from '../../core/runs/run-index';
import { type RowOrder, SORT_COLUMNS } from '../../core/runs/run-source';
import { decode } from '../../core/support/decode';

const orderSchema = z.object({
  column: z._default(z.enum(SORT_COLUMNS), 'order'),
  descending: z._default(z.stringbool(), false),
  filter: z._default(z.string(), ''),
  grouped: z._default(z.stringbool(), true),
});

const pageSchema = z.object({
  offset: z._default(z.coerce.number().check(z.gte(0)), 0),
  limit: z._default(z.coerce.number().check(z.gte(1), z.lte(1000)), 200),
});

const orderOf = (c: Context): RowOrder => decode(orderSchema, c.req.query());

/** Runs are addressed by id and traces by their own ids, so no request can name a file. */
export function runRoutes(openRuns: () => Promise<RunIndex[]>) {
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
