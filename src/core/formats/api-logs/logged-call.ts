import type { Dialect } from '../../protocols/dialect';
import { ExchangeReader } from '../../protocols/exchange';
import { commitExchange, readConversation, turnsOf } from '../../protocols/turns';
import { toUtf8 } from '../../support/bytes';
import { ShapeError } from '../../support/decode';
import { asArray, asString, dig, isObject, type JsonObject } from '../../support/json';
import { emptyTrace, type Trace, type TraceError } from '../../trace/trace';
import { placeInRun, taskOfPrompt } from '../shared/place';
import { Problems } from '../shared/problems';
import { TraceBuilder } from '../shared/trace-builder';
import { responsesTrace } from './responses';

/** One model call as some log kept it. Either half may be missing. */
export interface LoggedCall {
  request?: JsonObject;
  /** A parsed body, or the text of a stream or an error page. */
  response?: unknown;
  status?: number;
  /** A failure that the log reports in place of a response. */
  error?: TraceError;
  /** Where the log's own shape tells. */
  dialect?: Dialect;
}

const MESSAGES_BLOCK = /^(tool_use|tool_result|thinking|redacted_thinking|image|document)$/;
const MESSAGES_EVENT = /"type":\s*"(message_start|content_block_\w+)"/;

/** A request with none of these marks reads the same in both dialects. */
export function dialectOfRequest(request: unknown): Dialect {
  const hasOwnBlock = asArray(dig(request, 'messages')).some((message) =>
    asArray(dig(message, 'content')).some((block) => MESSAGES_BLOCK.test(asString(dig(block, 'type')) ?? '')),
  );
  return hasOwnBlock || dig(request, 'system') ? 'messages' : 'chat';
}

function dialectOf({ request, response, dialect }: LoggedCall): Dialect {
  if (dig(response, 'choices')) return 'chat';
  const isMessages = dig(response, 'type') === 'message' || MESSAGES_EVENT.test(asString(response) ?? '');
  return isMessages ? 'messages' : (dialect ?? dialectOfRequest(request));
}

/** Logs of a client library's arguments can hold these, and they must not travel on as sampling fields. */
const CREDENTIALS = /^(api_key|headers|extra_headers)$/;

function unansweredTrace(id: string, dialect: Dialect, request: JsonObject): Trace {
  const { messages, tools } = readConversation(dialect, request);
  const builder = new TraceBuilder(tools);
  builder.resume(messages);
  return { ...builder.build(id), model: asString(request.model) };
}

function exchangeTrace(id: string, call: LoggedCall, problems: Problems): Trace {
  const dialect = dialectOf(call);
  const request =
    call.request && Object.fromEntries(Object.entries(call.request).filter(([key]) => !CREDENTIALS.test(key)));
  if (call.response === undefined) {
    if (!request && !call.error) throw new ShapeError('', 'has neither a request nor a response');
    return request ? unansweredTrace(id, dialect, request) : emptyTrace(id);
  }
  const asked = problems.optional(request, () => unansweredTrace(id, dialect, request ?? {}));
  const reader = new ExchangeReader({ dialect, request });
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
  const isResponses = dig(response, 'object') === 'response' || (request?.input !== undefined && !request.messages);
  if (isResponses && response !== undefined && !isObject(response)) {
    throw ShapeError.expected('response', 'a Responses object', response);
  }
  const trace = isResponses
    ? responsesTrace(id, request, isObject(response) ? response : undefined, problems)
    : exchangeTrace(id, call, problems);
  const error = call.error ?? trace.calls[0]?.error;
  const prompt = trace.nodes.filter((node) => !node.sampled).map((node) => node.message);
  return {
    ...trace,
    episode: placeInRun({ task: request && taskOfPrompt(prompt) }),
    ok: !error,
    errors: error ? [error] : [],
    problems: problems.found,
  };
}
