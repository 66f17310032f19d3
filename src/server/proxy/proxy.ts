import type { IncomingMessage, ServerResponse } from 'node:http';
import * as z from 'zod/mini';
import { CAPTURE_HEADER, captureSchema } from '../../core/engines/capture';
import { callerProtocol } from '../../core/protocols';
import { routeOf } from '../../core/protocols/protocol';
import { PLAYGROUND_HEADER } from '../../core/recordings/history';
import { type PlaygroundNote, playgroundNoteSchema } from '../../core/recordings/line';
import { decode, ShapeError } from '../../core/support/decode';
import { asString, type JsonObject, tryParseJson } from '../../core/support/json';
import { errorText } from '../../core/support/words';
import type { Vocabulary } from '../../core/tokenizer/vocabulary';
import type { CallOptions, CallServices } from '../calls/attempt';
import { callModel, isMissingRoute, refuseCall } from '../calls/call-model';
import { headersForClient, headersForUpstream } from '../calls/headers';
import { type PlanOptions, planCall, readRequest, servingOf, usesBridge } from '../calls/plan';
import { ProxyError, readAll, requestUpstream } from '../calls/upstream-request';
import type { Metrics, RequestResult } from '../metrics';
import type { Recorder } from '../recordings/recorder';
import { engineBehind, routeCaller } from '../upstreams/detect';
import type { Upstream, Upstreams } from '../upstreams/registry';
import { Client } from './client';
import { deliver } from './deliver';
import { EarlierCalls } from './earlier-calls';
import { SESSION_HEADER, type Sessions, sessionNameSchema } from './sessions';

export interface ProxyParts extends CallServices {
  upstreams: Upstreams;
  recorder: Recorder;
  metrics: Metrics;
  sessions: Sessions;
  vocabularyFor(upstream: Upstream, model: string | undefined): Promise<Vocabulary | undefined>;
}

const ROUTE = /^\/proxy\/([^/]*)(?:\/s\/([^/]+))?(.*)$/;

const wrappedSchema = z.object({ playground: playgroundNoteSchema, request: z.string() });

/** The playground sends its draft beside the request, in the body, since a header would be too small. */
function unwrap({ incoming }: Client, bytes: Buffer): { playground?: PlaygroundNote; bytes: Buffer } {
  if (!incoming.headers[PLAYGROUND_HEADER]) return { bytes };
  const { playground, request } = decode(wrappedSchema, tryParseJson(bytes.toString('utf8')), PLAYGROUND_HEADER);
  return { playground, bytes: Buffer.from(request) };
}

/** Serves `/proxy/<name>/…` straight on Node's streams, which keeps backpressure and costs least per event. */
export class ProxyServer {
  private readonly earlier = new EarlierCalls();

  constructor(private readonly parts: ProxyParts) {}

  /** Never rejects: every failure is answered in the caller's protocol. */
  handle(incoming: IncomingMessage, outgoing: ServerResponse, url: URL): Promise<void> {
    const client = new Client(incoming, outgoing, callerProtocol(url.pathname));
    return this.route(client, url).catch((error: unknown) => {
      const status =
        error instanceof ProxyError
          ? error.status
          : error instanceof ShapeError || error instanceof URIError
            ? 400
            : 502;
      client.fail(status, errorText(error));
    });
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
    const optionsFor = (bytes: Buffer): PlanOptions => ({
      upstream,
      request: readRequest(client.protocol, path + url.search, bytes),
      headers: client.incoming.headers,
      accessToken: this.parts.accessToken,
      sessionKwargs: this.parts.sessions.get(session ?? '')?.chatTemplateKwargs,
    });
    const isPost = client.incoming.method === 'POST';
    const isRecorded = client.protocol.isRecorded && path.replace(/^\/v1/, '') === routeOf(client.protocol);
    if (isPost && isRecorded) return this.modelCall(client, upstream, optionsFor, session);
    const bytes = await readAll(client.incoming, 413);
    if (isPost && path === client.protocol.countPath) return this.countTokens(client, optionsFor(bytes));
    await this.forward(client, await this.request(client, upstream, path + url.search, bytes));
  }

  private async modelCall(
    client: Client,
    upstream: Upstream,
    optionsFor: (bytes: Buffer) => PlanOptions,
    session: string | undefined,
  ): Promise<void> {
    const header = asString(client.incoming.headers[CAPTURE_HEADER]);
    const capture = header ? decode(captureSchema, tryParseJson(header), CAPTURE_HEADER) : undefined;
    const count = this.parts.metrics.begin(upstream.name, client.protocol.id);
    let result: RequestResult | undefined;
    try {
      const body = await readAll(client.incoming, 413).catch((error: unknown) => {
        if (error instanceof ProxyError) return error;
        throw error;
      });
      const { playground, bytes } = body instanceof ProxyError ? { bytes: Buffer.alloc(0) } : unwrap(client, body);
      const given = optionsFor(bytes);
      const { request, traceId: continued } = this.earlier.resolve(upstream, given.request);
      const traceId = this.parts.recorder.traceFor(session ?? continued, {
        protocol: client.protocol.id,
        request: request.json,
      });
      const keep = (response: JsonObject) => this.earlier.keep(upstream, request, response, traceId);
      const vocabulary = () => this.parts.vocabularyFor(upstream, asString(request.json?.model));
      const options: CallOptions = {
        ...given,
        request,
        capture,
        playground,
        traceId,
        signal: client.left,
        deliver: (attempt) => deliver(attempt, { client, request, vocabulary, keep }),
      };
      client.setHeader('x-tokenloupe-trace', encodeURIComponent(traceId));
      const call = await (body instanceof ProxyError
        ? refuseCall(this.parts, options, body.status, body.message)
        : callModel(this.parts, options));
      result = call.result;
    } finally {
      count(result ?? { outcome: client.left.aborted ? 'cancelled' : 'error', retries: 0 });
    }
  }

  /** Counts the prompt that the same request would really get, defaults included. */
  private async countTokens(client: Client, options: PlanOptions): Promise<void> {
    const upstream = { ...options.upstream, capture: undefined };
    if (!usesBridge(options.upstream, client.protocol)) {
      const { path, bytes } = await planCall({ ...options, upstream: { ...upstream, sampling: undefined } });
      const response = await this.request(client, upstream, path, bytes);
      const body = await readAll(response);
      if (
        servingOf(upstream, client.protocol) === 'native' ||
        !isMissingRoute(response.statusCode ?? 502, body.toString('utf8'))
      ) {
        client.head(response.statusCode ?? 502, headersForClient(response.headers));
        return client.end(body);
      }
    }
    const engine = await engineBehind(upstream, options);
    const { request } = this.earlier.resolve(upstream, options.request);
    const plan = await planCall({ ...options, request, engine, upstream, bridged: true });
    if (!engine.renderPrompt)
      throw new ProxyError(
        404,
        `Upstream "${upstream.name}" (${engine.label}) has no route that counts a prompt's tokens.`,
      );
    const prompt = await engine.renderPrompt(routeCaller(upstream, client.left, options), plan.json ?? {});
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
