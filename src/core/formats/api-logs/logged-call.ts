import { recogniseProtocol } from '../../protocols';
import { ExchangeReader } from '../../protocols/exchange';
import type { Protocol } from '../../protocols/protocol';
import { commitExchange, turnsOf } from '../../protocols/turns';
import { toUtf8 } from '../../support/bytes';
import { ShapeError } from '../../support/decode';
import { asString, type JsonObject } from '../../support/json';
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

function exchangeTrace(id: string, protocol: Protocol, call: LoggedCall, problems: Problems): Trace {
  const request =
    call.request && Object.fromEntries(Object.entries(call.request).filter(([key]) => !CREDENTIALS.test(key)));
  if (call.response === undefined) {
    if (!request && !call.error) throw new ShapeError('', 'has neither a request nor a response');
    return request ? unansweredTrace(id, protocol, request) : emptyTrace(id);
  }
  const asked = problems.optional(request, () => unansweredTrace(id, protocol, request ?? {}));
  const reader = new ExchangeReader({ protocol: protocol.id, request });
  if (call.status) reader.head(call.status, []);
  reader.push(toUtf8(asString(call.response) ?? JSON.stringify(call.response)));
  reader.end('closed');
  // A log shows what came back, whether or not the server honoured these.
  const turns = turnsOf(reader, ['return_token_ids', 'return_training_metadata']);
  // A failed call commits no nodes, but what it asked is still worth reading.
  return commitExchange((turns.length ? undefined : asked) ?? emptyTrace(id), reader.exchange, turns).trace;
}

export function loggedCallTrace(id: string, call: LoggedCall): Trace {
  const { request, response } = call;
  const problems = new Problems();
  const protocol = recogniseProtocol(request, response, call.likely);
  const trace = exchangeTrace(id, protocol, call, problems);
  const error = call.error ?? trace.calls[0]?.error;
  const prompt = trace.nodes.filter((node) => !node.sampled).map((node) => node.message);
  return {
    ...trace,
    episode: episodeOf({ task: request && taskOfPrompt(prompt) }),
    ok: !error,
    errors: error ? [error] : [],
    problems: [...problems.found, ...trace.problems],
  };
}
