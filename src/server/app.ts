import type { HttpBindings } from '@hono/node-server';
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { HTTPException } from 'hono/http-exception';
import { version } from '../../package.json';
import { errorBody } from '../core/protocols/dialect';
import type { RunIndex } from '../core/runs/run-index';
import type { ServerInfo } from '../core/server-info';
import { ShapeError } from '../core/support/decode';
import { type Access, refuseForeignCallers, requireToken } from './guards';
import { pageRoutes } from './page';
import { proxy } from './proxy/proxy';
import { runRoutes } from './runs/routes';
import type { TokenizerFinder } from './tokenizers/finder';
import { tokenizerRoutes } from './tokenizers/routes';
import type { Upstreams } from './upstreams/registry';
import { upstreamRoutes } from './upstreams/routes';
import { explainFileError } from './usage-error';

export interface AppParts {
  access: Access;
  webRoot: string;
  runs: RunIndex[];
  upstreams: Upstreams;
  finder: TokenizerFinder;
  /** From `--tokenizer`. */
  tokenizer?: string;
}

export function createApp({ access, webRoot, runs, upstreams, finder, tokenizer }: AppParts) {
  const app = new Hono<{ Bindings: HttpBindings }>();
  app.use(refuseForeignCallers(access));
  if (access.token) app.use(requireToken(access.token));

  app.all('/proxy/*', async (c) => {
    await proxy(c.env.incoming, c.env.outgoing, new URL(c.req.url), { upstreams, accessToken: access.token });
    return RESPONSE_ALREADY_SENT;
  });

  // Taken once, so that editing an upstream in the page cannot turn into reading a path.
  const launchTokenizers = upstreams.list().flatMap((each) => (each.addedBy === 'launch' ? each.tokenizer : []));
  const isGivenByUser = (name: string) =>
    name === tokenizer || launchTokenizers.includes(name) || runs.some((run) => run.namesModel(name));

  app.use('/api/*', bodyLimit({ maxSize: 2 ** 20 }));
  app.get('/api/health', (c) => c.json({ status: 'ok', version, tokenizer } satisfies ServerInfo));
  app.route(
    '/api/runs',
    runRoutes(() => runs),
  );
  app.route('/api/tokenizer', tokenizerRoutes(finder, isGivenByUser));
  app.route('/api/upstreams', upstreamRoutes(upstreams));
  app.route('/', pageRoutes(webRoot));

  app.notFound((c) => c.json(errorBody('chat', 404, `Nothing is served at ${c.req.path}.`), 404));
  app.onError((error, c) => {
    const status = error instanceof HTTPException ? error.status : error instanceof ShapeError ? 400 : 500;
    return c.json(errorBody('chat', status, explainFileError(error)), status);
  });
  return app;
}
