import { protocolOf, recogniseProtocol } from '../../protocols';
import { ExchangeReader } from '../../protocols/exchange';
import type { Protocol } from '../../protocols/protocol';
import { commitExchange, turnsOf } from '../../protocols/turns';
import { toUtf8 } from '../../support/bytes';
import { asString, type JsonObject } from '../../support/json';
import { ShapeError } from '../../support/shape-error';
import { commitFailure } from '../../trace/commit';
import { type Exchange, promptRequest } from '../../trace/exchange';
import { emptyTrace, type Trace, type TraceError } from '../../trace/trace';
import { episodeOf, taskOfPrompt } from '../shared/episode';
import { Problems } from '../shared/problems';
import { TraceBuilder } from '../shared/trace-builder';

/** One model call as some log kept it. Either half may be missing. */
export interface LoggedCall {
  request?: JsonObject;
  /** A parsed body, or the text of a stream or an error page. */
  response?: unknown;
  status?: number;
  /** A failure that the log reports in place of a response. */
  error?: TraceError;
  /** Where the log's own shape tells. */
  likely?: Protocol;
}

/** Logs of a client library's arguments can hold these, and they must not travel on as sampling fields. */
const CREDENTIALS = /^(api_key|headers|extra_headers)$/;

function unansweredTrace(id: string, protocol: Protocol, request: JsonObject): Trace {
  const { messages, tools } = protocol.readRequest(request);
  const builder = new TraceBuilder(tools);
  builder.resume(messages);
  return { ...builder.build(id), model: asString(request.model) };
}

const withoutCredentials = (request: JsonObject | undefined) =>
  request && Object.fromEntries(Object.entries(request).filter(([key]) => !CREDENTIALS.test(key)));

/** The earlier responses and items that a call names by id. */
export const idsNamedBy = ({ request, response, likely }: LoggedCall) =>
  (request && recogniseProtocol(request, response, likely).references?.idsIn(request)) ?? [];

/** By id, what a later call can name of this one. */
function targetsOf(exchange: Exchange | undefined): Map<string, unknown> {
  const request = exchange && promptRequest(exchange);
  if (!request || !exchange.assembled) return new Map();
  return protocolOf(exchange.protocol).references?.targetsOf(request, exchange.assembled) ?? new Map();
}

export const idsGivenBy = ({ calls }: Trace) => [...targetsOf(calls.at(-1)?.exchange).keys()];

function commitCall(trace: Trace, protocol: Protocol, call: LoggedCall, earlier: Map<string, unknown>): Trace {
  const { request, response, status } = call;
  const { references } = protocol;
  const wholeRequest =
    request && references?.idsIn(request).length ? references.resolve(request, (id) => earlier.get(id)) : undefined;
  const reader = new ExchangeReader(
    { protocol: protocol.id, request, wholeRequest },
    { mayBeAssembled: typeof response !== 'string' },
  );
  if (status) reader.head(status, []);
  reader.push(toUtf8(asString(response) ?? JSON.stringify(response)));
  reader.end('closed');
  // A log shows what came back, whether or not the server honoured these.
  const turns = turnsOf(reader, ['return_token_ids', 'return_training_metadata']);
  for (const [id, target] of targetsOf(reader.exchange)) earlier.set(id, target);
  return commitExchange(trace, reader.exchange, turns).trace;
}

/** The calls of one rollout, in order. As in a recording, it has failed if its last call has. */
export function loggedTrace(id: string, calls: LoggedCall[]): Trace {
  const problems = new Problems();
  const earlier = new Map<string, unknown>();
  let trace = emptyTrace(id);
  let asked: Trace | undefined;
  let error: TraceError | undefined;
  for (const logged of calls) {
    const request = withoutCredentials(logged.request);
    const protocol = recogniseProtocol(request, logged.response, logged.likely);
    error = logged.error;
    if (logged.response != null) {
      asked = problems.optional(request, () => unansweredTrace(id, protocol, request ?? {}));
      const earlierCalls = trace.calls.length;
      trace = commitCall(trace, protocol, { ...logged, request }, earlier);
      error ??= trace.calls[earlierCalls]?.error;
    } else if (request || error) {
      asked = request && unansweredTrace(id, protocol, request);
      if (error && calls.length > 1) trace = commitFailure(trace, { error });
    } else throw new ShapeError('', 'has neither a request nor a response');
  }
  // A failed call commits no nodes, but what it asked is still worth reading.
  if (!trace.nodes.length && asked) trace = { ...asked, calls: trace.calls };
  const firstReply = trace.nodes.findIndex((node) => node.sampled);
  const prompt = trace.nodes.slice(0, firstReply < 0 ? undefined : firstReply).map((node) => node.message);
  return {
    ...trace,
    episode: episodeOf({ task: calls[0]?.request && taskOfPrompt(prompt) }),
    ok: !error,
    errors: error ? [error] : [],
    problems: [...problems.found, ...trace.problems],
  };
}
