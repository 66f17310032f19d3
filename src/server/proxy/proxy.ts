import type { IncomingMessage, ServerResponse } from 'node:http';
import { engineOf } from '../../core/engines';
import { dialectOfPath } from '../../core/protocols/dialect';
import { decode, ShapeError } from '../../core/support/decode';
import { asString } from '../../core/support/json';
import { errorText } from '../../core/support/words';
import type { Vocabulary } from '../../core/tokenizer/vocabulary';
import { type CallContext, isMissingRoute, planFor, refuse, serveModelCall, usesBridge } from '../calls/call-model';
import { headersForClient, headersForUpstream } from '../calls/headers';
import { readAsked } from '../calls/plan';
import { ProxyError, readAll, requestUpstream } from '../calls/upstream-request';
import type { Metrics, RequestResult } from '../metrics';
import type { Recorder } from '../recordings/recorder';
import { recogniseOnce, routeCaller } from '../upstreams/detect';
import type { Upstream, Upstreams } from '../upstreams/registry';
import { Client } from './client';
import { SESSION_HEADER, type Sessions, sessionNameSchema } from './sessions';

export interface ProxyParts {
  upstreams: Upstreams;
  recorder: Recorder;
  metrics: Metrics;
  sessions: Sessions;
  accessToken?: string;
  vocabularyFor(upstream: Upstream, model: string | undefined): Promise<Vocabulary | undefined>;
  warn(message: string): void;
}

const ROUTE = /^\/proxy\/([^/]*)(?:\/s\/([^/]+))?(.*)$/;
const MODEL_CALL = /^(\/v1)?\/(chat\/completions|messages)$/;

/** Serves `/proxy/<name>/…` straight on Node's streams, which keeps backpressure and costs least per event. */
export class ProxyServer {
  private readonly active = new Set<Promise<void>>();

  constructor(private readonly parts: ProxyParts) {}

  /** Never rejects: every failure is answered in the caller's dialect. */
  handle(incoming: IncomingMessage, outgoing: ServerResponse, url: URL): Promise<void> {
    const client = new Client(incoming, outgoing, dialectOfPath(url.pathname));
    const serving = this.route(client, url)
      .catch((error: unknown) => {
        const status =
          error instanceof ProxyError
            ? error.status
            : error instanceof ShapeError || error instanceof URIError
              ? 400
              : 502;
        client.fail(status, errorText(error));
      })
      .finally(() => this.active.delete(serving));
    this.active.add(serving);
    return serving;
  }

  /** Resolves once every call that has begun is recorded. */
  async settled(): Promise<void> {
    await Promise.all(this.active);
  }

  private async route(client: Client, url: URL): Promise<void> {
    const [, name = '', pathSession, path = ''] = ROUTE.exec(url.pathname) ?? [];
    const upstream = this.parts.upstreams.get(name);
    if (!upstream) {
      const known = this.parts.upstreams.list().map((each) => each.name);
      throw new ProxyError(404, `No upstream is named "${name}". Known upstreams: ${known.join(', ') || 'none'}.`);
    }
    const named = pathSession ? decodeURIComponent(pathSession) : client.incoming.headers[SESSION_HEADER] || undefined;
    const session = named === undefined ? undefined : decode(sessionNameSchema, named, 'session');
    const contextFor = (bytes: Buffer) => this.contextFor(client, upstream, path + url.search, bytes, session);
    const isPost = client.incoming.method === 'POST';
    if (isPost && MODEL_CALL.test(path)) return this.modelCall(client, upstream, contextFor, session);
    const bytes = await readAll(client.incoming, 413);
    if (isPost && path === '/v1/messages/count_tokens') return this.countTokens(contextFor(bytes));
    await this.forward(client, await this.request(client, upstream, path + url.search, bytes));
  }

  private contextFor(
    client: Client,
    upstream: Upstream,
    path: string,
    bytes: Buffer,
    session: string | undefined,
  ): CallContext {
    const { recorder, sessions, accessToken, warn, vocabularyFor } = this.parts;
    const asked = readAsked(client.dialect, path, bytes);
    return {
      client,
      upstream,
      asked,
      recorder,
      accessToken,
      warn,
      traceId: '',
      sessionKwargs: sessions.get(session ?? '')?.chatTemplateKwargs,
      engine: async () => {
        if (upstream.engine) return engineOf(upstream.engine);
        const { engine, gateway } = await recogniseOnce(upstream, { headers: client.incoming.headers, accessToken });
        return engineOf(engine, gateway);
      },
      vocabulary: () => vocabularyFor(upstream, asString(asked.json?.model)),
    };
  }

  private async modelCall(
    client: Client,
    upstream: Upstream,
    contextFor: (bytes: Buffer) => CallContext,
    session: string | undefined,
  ): Promise<void> {
    const count = this.parts.metrics.begin(upstream.name, client.dialect);
    let result: RequestResult | undefined;
    try {
      const body = await readAll(client.incoming, 413).catch((error: unknown) => {
        if (error instanceof ProxyError) return error;
        throw error;
      });
      const context = contextFor(body instanceof ProxyError ? Buffer.alloc(0) : body);
      context.traceId = this.parts.recorder.traceFor(session, { dialect: client.dialect, request: context.asked.json });
      client.setHeader('x-tokenloupe-trace', encodeURIComponent(context.traceId));
      result = await (body instanceof ProxyError
        ? refuse(context, body.status, body.message)
        : serveModelCall(context));
    } finally {
      count(result ?? { outcome: client.left.aborted ? 'cancelled' : 'error', retries: 0 });
    }
  }

  /** Counts the prompt that the same request would really get, defaults included. */
  private async countTokens(context: CallContext): Promise<void> {
    const { client, upstream, asked, accessToken } = context;
    if (!usesBridge(upstream)) {
      const response = await this.request(
        client,
        upstream,
        asked.path,
        (await planFor({ ...context, upstream: { ...upstream, sampling: undefined } }, false)).bytes,
      );
      const body = await readAll(response);
      if (upstream.messages === 'native' || !isMissingRoute(response.statusCode ?? 502, body.toString('utf8'))) {
        client.head(response.statusCode ?? 502, headersForClient(response.headers));
        return client.end(body);
      }
    }
    const engine = await context.engine();
    const plan = await planFor({ ...context, upstream: { ...upstream, messages: 'bridge' } }, false);
    if (!engine.renderPrompt)
      throw new ProxyError(
        404,
        `Upstream "${upstream.name}" (${engine.label}) has no route that counts a prompt's tokens.`,
      );
    const prompt = await engine.renderPrompt(
      routeCaller(upstream, client.left, { headers: client.incoming.headers, accessToken }),
      plan.json ?? {},
    );
    if (!prompt) throw new ProxyError(502, `Upstream "${upstream.name}" did not tokenise this request.`);
    client.json(200, JSON.stringify({ input_tokens: prompt.ids.length }));
  }

  private request(
    { incoming, left }: Client,
    upstream: Upstream,
    path: string,
    body: Buffer,
  ): Promise<IncomingMessage> {
    const headers = headersForUpstream(incoming.headers, upstream, this.parts.accessToken);
    return requestUpstream(upstream, { method: incoming.method ?? 'GET', path, headers, body }, left);
  }

  private async forward(client: Client, response: IncomingMessage): Promise<void> {
    client.head(response.statusCode ?? 502, headersForClient(response.headers));
    for await (const chunk of response) await client.write(chunk);
    client.end();
  }
}
