import type { IncomingMessage, ServerResponse } from 'node:http';
import * as z from 'zod/mini';
import { CAPTURE_HEADER, captureSchema } from '../../core/engines/capture';
import { callerProtocol } from '../../core/protocols';
import { routeOf } from '../../core/protocols/protocol';
import { PLAYGROUND_HEADER } from '../../core/recordings/history';
import { type PlaygroundNote, playgroundNoteSchema } from '../../core/recordings/line';
import { decode } from '../../core/support/decode';
import { asString, type JsonObject, tryParseJson } from '../../core/support/json';
import { ShapeError } from '../../core/support/shape-error';
import { errorText } from '../../core/support/words';
import type { Vocabulary } from '../../core/tokenizer/vocabulary';
import type { Attempt, CallOptions, CallServices } from '../calls/attempt';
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
import { PromptJoiner } from './prompt-joiner';
import { SESSION_HEADER, type Sessions, sessionNameSchema } from './sessions';
import type { UnrecordedRoutes } from './unrecorded';

export interface ProxyParts extends CallServices {
  upstreams: Upstreams;
  recorder: Recorder;
  metrics: Metrics;
  sessions: Sessions;
  unrecorded: UnrecordedRoutes;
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

function sessionOf({ incoming: { headers }, protocol }: Client, inPath: string | undefined): string | undefined {
  const named = inPath ? decodeURIComponent(inPath) : headers[SESSION_HEADER];
  if (named) return decode(sessionNameSchema, named, 'session');
  // verifiers' training client can send no header of ours, but names each rollout in this one.
  return protocol.readPrompts && sessionNameSchema.safeParse(headers['x-session-id']).data;
}

/** Serves `/proxy/<name>/…` straight on Node's streams, which keeps backpressure and costs least per event. */
export class ProxyServer {
  private readonly earlier = new EarlierCalls();
  private readonly prompts = new PromptJoiner();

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
    const session = sessionOf(client, pathSession);
    // Whoever renders a prompt has settled everything about the call, so its bytes pass as they are.
    const isTokenIn = client.protocol.readPrompts !== undefined;
    const optionsFor = (bytes: Buffer): PlanOptions => ({
      upstream,
      request: readRequest(client.protocol, path + url.search, bytes),
      headers: client.incoming.headers,
      accessToken: this.parts.accessToken,
      skipDefaults: isTokenIn,
      sessionKwargs: isTokenIn ? undefined : this.parts.sessions.get(session ?? '')?.chatTemplateKwargs,
    });
    const isPost = client.incoming.method === 'POST';
    const isRecorded = path.replace(/^\/v1/, '') === routeOf(client.protocol);
    if (isPost && isRecorded) return this.modelCall(client, upstream, optionsFor, session);
    const bytes = await readAll(client.incoming, 413);
    if (isPost && path === client.protocol.countPath) return this.countTokens(client, optionsFor(bytes));
    // The page's own requests, such as those that render a prompt, are no part of a rollout.
    const isFromPage = client.incoming.headers['sec-fetch-site'] === 'same-origin';
    if (isPost && !isFromPage) this.parts.unrecorded.note(upstream.name, path);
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
      const prompts = session ? undefined : client.protocol.readPrompts?.(request.json ?? {});
      const traceId = this.parts.recorder.traceFor(
        session ?? continued ?? (prompts && this.prompts.traceFor(prompts)),
        {
          protocol: client.protocol.id,
          request: request.json,
        },
      );
      const keepFrom = (attempt: Attempt) => (response: JsonObject) => {
        this.earlier.keep(upstream, request, response, traceId);
        if (prompts) this.prompts.noteReplies(traceId, prompts, attempt.turns);
      };
      const vocabulary = () => this.parts.vocabularyFor(upstream, asString(request.json?.model));
      const options: CallOptions = {
        ...given,
        request,
        capture,
        playground,
        traceId,
        signal: client.left,
        passesOn: true,
        deliver: (attempt) => deliver(attempt, { client, request, vocabulary, keep: keepFrom(attempt) }),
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
