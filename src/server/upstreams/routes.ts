import { Hono } from 'hono';
import { HTTPException } from 'hono/http-exception';
import { decode } from '../../core/support/decode';
import { upstreamEditSchema, upstreamNameSchema } from '../../core/upstreams/upstream';
import { requestJson } from '../request-json';
import { probe } from './probe';
import type { Upstreams } from './registry';

export function upstreamRoutes(upstreams: Upstreams) {
  return new Hono()
    .get('/', (c) => c.json(upstreams.list()))
    .get('/:name/probe', async (c) => {
      const upstream = upstreams.get(c.req.param('name'));
      if (!upstream) throw new HTTPException(404, { message: `No upstream is named "${c.req.param('name')}".` });
      return c.json(await probe(upstream));
    })
    .put('/:name', async (c) => {
      const name = decode(upstreamNameSchema, c.req.param('name'), 'name');
      await upstreams.put(name, await requestJson(c, upstreamEditSchema));
      return c.json(upstreams.list());
    })
    .delete('/:name', async (c) => {
      await upstreams.remove(c.req.param('name'));
      return c.json(upstreams.list());
    });
}
