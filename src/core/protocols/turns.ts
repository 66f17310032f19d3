import { asString, type JsonObject } from '../support/json';
import { ShapeError } from '../support/shape-error';
import { commitFailure, commitTurn } from '../trace/commit';
import { type Exchange, type ProtocolId, promptRequest } from '../trace/exchange';
import { UNKNOWN_ID } from '../trace/node';
import { splitRawPrompt } from '../trace/raw-prompt';
import type { ModelCall, Problem, Trace, TraceError } from '../trace/trace';
import { type Turn, TurnRefused, validateTurn } from '../trace/turn';
import { protocolOf } from '.';
import type { ExchangeReader } from './exchange';
import { adviseOnCall } from './ids-advice';
import type { Conversation } from './protocol';

export const readConversation = (protocol: ProtocolId, request: JsonObject) =>
  protocolOf(protocol).readRequest(request);

/** A server may accept a request that we cannot read; its reply is still worth showing. */
export function readConversationOrNothing(protocol: ProtocolId, request: JsonObject | undefined): Conversation {
  try {
    return readConversation(protocol, request ?? {});
  } catch (error) {
    if (error instanceof ShapeError) return { messages: [], tools: [] };
    throw error;
  }
}

const STOPPED: TraceError = { type: 'Cancelled', message: 'The client stopped the reply before it ended.' };

function callOf(exchange: Exchange): ModelCall {
  const { request = {}, startedAt, durationMs = 0, outcome, error, refusal } = exchange;
  const protocol = protocolOf(exchange.protocol);
  return {
    model: asString(request.model),
    endpoint: protocol.path,
    sampling: exchange.request && protocol.readSampling(request),
    start: startedAt,
    end: startedAt && startedAt + durationMs / 1000,
    error: refusal
      ? { type: 'InvalidMetadata', message: `Rule ${refusal.rule}: ${refusal.reason}`, statusCode: 502 }
      : outcome === 'cancelled'
        ? STOPPED
        : error,
    exchange,
  };
}

/**
 * One turn for each choice of a finished exchange, partial replies included.
 * If any breaks a rule there are none, and the exchange is marked as refused. The server was free to ignore `optionalFlags`.
 */
export function turnsOf(
  { exchange, reducer }: ExchangeReader,
  optionalFlags = exchange.proxy?.added.map(({ field }) => field) ?? [],
): Turn[] {
  const conversation = readConversationOrNothing(exchange.protocol, promptRequest(exchange));
  const whole = exchange.outcome === 'complete';
  try {
    const turns = reducer
      .answers(whole, optionalFlags)
      .filter(
        ({ message, completion }) =>
          whole || message.content || message.reasoning || message.toolCalls || completion?.ids.length,
      )
      .map(({ index: _index, message, finishReason, ownFinishReason, usage, ...tokens }): Turn => {
        const call = callOf(exchange);
        const { prompt, completion } = tokens;
        if (!prompt || !completion || completion.missing || completion.ids.includes(UNKNOWN_ID))
          call.idsAdvice = adviseOnCall(protocolOf(exchange.protocol), exchange, completion?.missing !== undefined);
        return {
          ...conversation,
          ...tokens,
          reply: message,
          call: { ...call, ...tokens.call, model: call.model ?? reducer.model, finishReason, ownFinishReason, usage },
        };
      });
    turns.forEach(validateTurn);
    return turns;
  } catch (error) {
    if (!(error instanceof TurnRefused)) throw error;
    exchange.refusal = { rule: error.rule, reason: error.reason };
    return [];
  }
}

/** Adds, once each, the ways in which the model saw more than the exchange shows. */
function withUnseen(trace: Trace, exchange: Exchange): Trace {
  // Where the request was not kept, the response repeats what it went on from.
  const request = promptRequest(exchange) ?? exchange.assembled ?? {};
  const isNew = ({ message }: Problem) => !trace.problems.some((known) => known.message === message);
  const unseen = protocolOf(exchange.protocol).references?.unseenIn(request).filter(isNew);
  return unseen?.length ? { ...trace, problems: [...trace.problems, ...unseen] } : trace;
}

/** Adds an exchange's turns to a trace, or the failed call if it has none. Returns the new replies' nodes. */
export function commitExchange(trace: Trace, exchange: Exchange, turns: Turn[]): { trace: Trace; replies: number[] } {
  if (!turns.length) return { trace: commitFailure(trace, callOf(exchange)), replies: [] };
  const replies: number[] = [];
  const committed = turns.reduce((current, turn) => {
    const commit = commitTurn(current, splitRawPrompt(current, turn));
    replies.push(commit.assistantNode);
    return commit.trace;
  }, trace);
  return { trace: withUnseen(committed, exchange), replies };
}
