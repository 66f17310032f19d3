import { type Context, Hono } from 'hono';
import { HTTPException } from 'hono/http-exception';
import * as z from 'zod/mini';
import { answerSchema, questionSchema } from '../../core/compare/comparison';
import { upstreamNameSchema } from '../../core/engines/upstream';
import type { ProbeProgress, ProbeResult } from '../../core/probe/result';
import { decode } from '../../core/support/decode';
import { streamLines } from '../json-lines';
import { jsonBody } from '../request-json';
import { detect } from './detect';
import { measureSampling } from './measure';
import type { ProbeServices } from './probe-folder';
import { type Upstreams, upstreamEditSchema } from './registry';
import { askSampling } from './sampling';

export function upstreamRoutes(upstreams: Upstreams, services: ProbeServices) {
  const named = (c: Context) => {
    const upstream = upstreams.get(c.req.param('name') ?? '');
    if (!upstream) throw new HTTPException(404, { message: `No upstream is named "${c.req.param('name')}".` });
    return upstream;
  };
  return new Hono()
    .get('/', (c) => c.json(upstreams.list()))
    .get('/:name/probe', async (c) => c.json(await detect(named(c), c.req.raw.signal)))
    .post('/:name/sampling', jsonBody(questionSchema), async (c) => {
      const answer = await askSampling(services, named(c), c.req.valid('json'), c.req.raw.signal);
      return c.json(z.encode(answerSchema, answer));
    })
    .post('/:name/measure', jsonBody(questionSchema), (c) => {
      const upstream = named(c);
      const question = c.req.valid('json');
      return streamLines<ProbeProgress | ProbeResult>(c, async (write, signal) =>
        write(await measureSampling(services, upstream, question, { signal, onProgress: write })),
      );
    })
    .put('/:name', jsonBody(upstreamEditSchema), async (c) => {
      const name = decode(upstreamNameSchema, c.req.param('name'), 'name');
      await upstreams.put(name, c.req.valid('json'));
      return c.json(upstreams.list());
    })
    .post('/:name/restore', async (c) => {
      await upstreams.restore(c.req.param('name'));
      return c.json(upstreams.list());
    })
    .delete('/:name', async (c) => {
      await upstreams.remove(c.req.param('name'));
      return c.json(upstreams.list());
    });
}
