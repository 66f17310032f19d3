import { join } from 'node:path';
import type { HttpBindings } from '@hono/node-server';
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import { Hono } from 'hono';
import { HTTPException } from 'hono/http-exception';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import * as z from 'zod/mini';
import manifest from '../../package.json' with { type: 'json' };
import type { CheckSettings } from '../core/checks/settings';
import { chat } from '../core/protocols';
import { ShapeError } from '../core/support/shape-error';
import { ProxyError } from './calls/upstream-request';
import { samplesRoute } from './compare/samples-route';
import { comparisonRoutes } from './comparisons';
import { type Access, refuseForeignCallers, requireToken } from './guards';
import type { Hub } from './hub/hub';
import { fetchModelFile } from './hub/model-file';
import { loadModelTemplate } from './hub/template-source';
import { type LocalModel, localModelRoutes } from './local-model/host';
import { Metrics } from './metrics';
import { pageRoutes } from './page';
import { ProxyServer } from './proxy/proxy';
import { type Sessions, sessionRoutes } from './proxy/sessions';
import { UnrecordedRoutes } from './proxy/unrecorded';
import { History } from './recordings/history';
import { Library } from './recordings/library';
import type { Recorder } from './recordings/recorder';
import { historyRoutes, liveRoute, recordingRoutes } from './recordings/routes';
import { SessionLabels } from './recordings/session-labels';
import { replayRoute } from './replay/route';
import { query } from './request-json';
import type { OpenRun, RunHost } from './runs/host';
import { pollInfo, runRoutes } from './runs/routes';
import type { TokenizerFinder } from './tokenizers/finder';
import { upstreamVocabularies } from './tokenizers/for-upstreams';
import { tokenizerRoutes } from './tokenizers/routes';
import type { Upstreams } from './upstreams/registry';
import { upstreamRoutes } from './upstreams/routes';
import { explainFileError, UsageError } from './usage-error';

interface AppParts {
  access: Access;
  webRoot: string;
  runs: OpenRun[];
  host: RunHost;
  checks: CheckSettings;
  upstreams: Upstreams;
  finder: TokenizerFinder;
  recorder: Recorder;
  hub: Hub;
  local: LocalModel;
  dataFolder: string;
  warn(message: string): void;
  /** From `--tokenizer`. */
  tokenizer?: string;
}

export function createApp(parts: AppParts) {
  const { access, runs, upstreams, finder, tokenizer, recorder, local, dataFolder, warn } = parts;
  // Taken once, so that editing an upstream in the page cannot turn into reading a path.
  const launchTokenizers = upstreams.list().flatMap((each) => (each.addedBy === 'launch' ? each.tokenizer : []));
  const isGivenByUser = async (name: string) =>
    name === tokenizer ||
    name === local.root ||
    launchTokenizers.includes(name) ||
    (await Promise.all(runs.map((run) => run.namesModel(name)))).includes(true);

  const library = new Library(recorder, parts.host);
  const history = new History(recorder, library, join(dataFolder, 'history-deleted.txt'));
  const metrics = new Metrics();
  const sessions: Sessions = new Map();
  const vocabularyFor = upstreamVocabularies(finder, tokenizer, isGivenByUser);
  const inFlight = new Set<Promise<unknown>>();
  const calls = { upstreams, recorder, metrics, inFlight, warn, dataFolder, accessToken: access.token };
  const unrecorded = new UnrecordedRoutes((message) => {
    warn(message);
    recorder.emit('change');
  });
  const proxy = new ProxyServer({ ...calls, unrecorded, sessions, vocabularyFor });
  let lastFailure: string | undefined;
  recorder.on('failure', (message) => {
    metrics.unrecorded.inc();
    if (message !== lastFailure) warn(message);
    lastFailure = message;
  });
  recorder.on('warning', warn);

  const app = new Hono<{ Bindings: HttpBindings }>();
  app.use(refuseForeignCallers(access));
  if (access.token) app.use(requireToken(access.token));

  app.all('/proxy/*', async (c) => {
    await proxy.handle(c.env.incoming, c.env.outgoing, new URL(c.req.url));
    return RESPONSE_ALREADY_SENT;
  });
  app.get('/metrics', async (c) =>
    c.text(await metrics.registry.metrics(), 200, { 'content-type': metrics.registry.contentType }),
  );

  const allRuns = async () => [...runs, ...(await library.runs())];
  const api = new Hono()
    .get('/health', (c) =>
      c.json({
        status: 'ok',
        version: manifest.version,
        tokenizer,
        checks: parts.checks,
        recordingProblem: recorder.problem,
      }),
    )
    .route(
      '/runs',
      runRoutes(allRuns, (name) => vocabularyFor({}, name), parts.webRoot),
    )
    .route('/replay', replayRoute({ ...calls, history, allRuns, vocabularyFor }))
    .route('/tokenizer', tokenizerRoutes(finder, isGivenByUser))
    .route('/upstreams', upstreamRoutes(upstreams, calls))
    .route('/local-model', localModelRoutes(local))
    .route('/recordings', recordingRoutes(library))
    .route('/history', historyRoutes(history))
    .route(
      '/live',
      liveRoute(recorder, unrecorded, async () => Promise.all((await allRuns()).map(pollInfo))),
    )
    .route('/sessions', sessionRoutes(sessions, new SessionLabels(recorder, library)))
    .route('/samples', samplesRoute(calls))
    .route('/comparisons', comparisonRoutes(join(dataFolder, 'comparisons')))
    .get('/template', query(z.object({ name: z.string() })), async (c) => {
      const { name } = c.req.valid('query');
      return c.json(await loadModelTemplate(name, parts.hub, await isGivenByUser(name)));
    })
    .get('/model-file', query(z.object({ name: z.string() })), async (c) =>
      c.json(await fetchModelFile(parts.hub, c.req.valid('query').name)),
    );
  app.route('/api', api);
  app.route('/', pageRoutes(parts.webRoot));

  app.notFound((c) => c.json(chat.errorBody(404, `Nothing is served at ${c.req.path}.`), 404));
  app.onError((error, c) => {
    const status =
      error instanceof HTTPException || error instanceof ProxyError
        ? (error.status as ContentfulStatusCode)
        : error instanceof ShapeError || error instanceof UsageError
          ? 400
          : 500;
    return c.json(chat.errorBody(status, explainFileError(error)), status);
  });
  return { app, api, inFlight };
}

/** The routes under `/api`, which type the page's client. */
export type Api = ReturnType<typeof createApp>['api'];
