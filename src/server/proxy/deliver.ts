import { randomBytes } from 'node:crypto';
import { asRequested, writeChatStream } from '../../core/protocols/chat/serialise';
import type { Bridge } from '../../core/protocols/protocol';
import { turnsOf } from '../../core/protocols/turns';
import { concatBytes } from '../../core/support/bytes';
import { dig, type JsonObject } from '../../core/support/json';
import { once } from '../../core/support/once';
import type { Vocabulary } from '../../core/tokenizer/vocabulary';
import type { Attempt } from '../calls/attempt';
import { headersForClient } from '../calls/headers';
import type { CallRequest } from '../calls/plan';
import type { Client } from './client';

/** Each way of answering gives whether the client got a whole reply, and saves the attempt before the client sees its end. */
type Deliver = (attempt: Attempt, context: DeliveryContext) => Promise<boolean>;

interface DeliveryContext {
  client: Client;
  request: CallRequest;
  vocabulary(): Promise<Vocabulary | undefined>;
  /** Takes the whole reply as the client gets it, before the client can send a request that refers to it. */
  keep(response: JsonObject): void;
}

const PING_INTERVAL_MS = 10_000;

/** Passes the upstream's bytes on as they come. */
const relay: Deliver = async (attempt, { client, keep }) => {
  const { exchange } = attempt.reader;
  const save = once(async () => {
    await attempt.save();
    if (exchange.outcome === 'complete' && exchange.assembled) keep(exchange.assembled);
  });
  const { statusCode = 502, headers = {} } = attempt.response ?? {};
  client.head(statusCode, headersForClient(headers));
  let remaining = Number(headers['content-length'] ?? Infinity);
  const closed = await attempt.read((chunk) => {
    remaining -= chunk.length;
    return attempt.replyEnded || remaining <= 0 ? save().then(() => client.write(chunk)) : client.write(chunk);
  });
  await save();
  if (closed || attempt.replyEnded) client.end();
  else client.cut();
  return exchange.outcome === 'complete';
};

/** Answers for a response that has been read whole and is not a usable reply. */
async function deliverFailure(attempt: Attempt, { client }: DeliveryContext): Promise<false> {
  await attempt.save();
  const { status = 502, error, refusal } = attempt.reader.exchange;
  const { 'retry-after': retryAfter } = attempt.response?.headers ?? {};
  if (status >= 400 && attempt.response?.complete && !attempt.plan.bridged) {
    client.head(status, headersForClient(attempt.response.headers));
    client.end(concatBytes(attempt.refusalBody));
  } else {
    const message = refusal
      ? `The upstream's token data is invalid. Rule ${refusal.rule}: ${refusal.reason}`
      : (error?.message ?? 'The upstream sent no reply.');
    client.fail(status >= 400 ? status : 502, message, retryAfter ? { 'retry-after': retryAfter } : {});
  }
  return false;
}

function bridgeOf({ request: { protocol } }: DeliveryContext): Bridge {
  if (!protocol.bridge) throw new Error(`${protocol.label} cannot be bridged.`);
  return protocol.bridge;
}

const newReply = (context: DeliveryContext) =>
  bridgeOf(context).reply(randomBytes(12).toString('hex'), context.request.json ?? {});

function noteLosses({ reader }: Attempt, context: DeliveryContext): void {
  reader.exchange.proxy?.notes.push(...bridgeOf(context).notes(reader.reducer.choices()[0]));
}

/** Translates a Chat stream as it comes. The closing events wait until the upstream has closed, or has stalled. */
const bridgeStream: Deliver = async (attempt, context) => {
  const { client } = context;
  const { reducer, exchange } = attempt.reader;
  const reply = newReply(context);
  const pings = setInterval(() => client.hasHead && client.write(bridgeOf(context).ping), PING_INTERVAL_MS);
  await attempt
    .read(() => {
      // The status is held until there is a reply, so that a failure in the first frame can still be an HTTP error.
      const [choice] = reducer.choices();
      if (!choice) return undefined;
      client.startStream();
      return client.write(reply.advance(choice, reducer.usage));
    })
    .finally(() => clearInterval(pings));
  const [choice] = reducer.choices();
  const isWhole = choice !== undefined && reducer.terminated && exchange.outcome === 'complete';
  if (!isWhole && !client.hasHead) return deliverFailure(attempt, context);
  if (isWhole) noteLosses(attempt, context);
  await attempt.save();
  client.startStream();
  client.end(
    isWhole
      ? reply.finish(choice, reducer.usage)
      : bridgeOf(context).errorEvent(
          502,
          exchange.error?.message ?? "The upstream's stream ended without [DONE], so the reply may be incomplete.",
        ),
  );
  if (reply.written) context.keep(reply.written);
  return isWhole;
};

/** Reads and validates the whole reply first, then writes it in the protocol and form that the client asked for. */
const rewrite: Deliver = async (attempt, context) => {
  const { client } = context;
  const { reducer, exchange } = attempt.reader;
  await attempt.read();
  const received = turnsOf(attempt.reader);
  const [choice] = reducer.choices();
  if (exchange.outcome !== 'complete' || exchange.refusal || !choice) return deliverFailure(attempt, context);

  const vocabulary = attempt.plan.hidesCapture ? await context.vocabulary() : undefined;
  if (attempt.plan.bridged) noteLosses(attempt, context);
  await attempt.save(vocabulary);

  const request = context.request.json ?? {};
  const streams = request.stream === true;
  let text: string;
  if (attempt.plan.bridged) {
    const reply = newReply(context);
    const usage = received[0]?.call.usage;
    text = streams ? reply.finish(choice, usage) : reply.whole(choice, usage);
    if (reply.written) context.keep(reply.written);
  } else {
    const response = asRequested(exchange.assembled ?? {}, request, received, vocabulary);
    const includeUsage = dig(request, 'stream_options', 'include_usage') === true;
    text = streams ? writeChatStream(response, includeUsage) : JSON.stringify(response);
  }
  if (streams) {
    client.startStream();
    client.end(text);
  } else client.json(200, text);
  return true;
};

export const deliver: Deliver = (attempt, context) => {
  const { hidesCapture, bridged, json } = attempt.plan;
  if (!attempt.accepted) return deliverFailure(attempt, context);
  if (hidesCapture || (bridged && json?.stream !== true)) return rewrite(attempt, context);
  return bridged ? bridgeStream(attempt, context) : relay(attempt, context);
};
