import { setTimeout as sleep } from 'node:timers/promises';
import { errorBody } from '../../core/protocols/dialect';
import { timingOf } from '../../core/protocols/timing';
import { concatBytes, fromUtf8 } from '../../core/support/bytes';
import { ShapeError } from '../../core/support/decode';
import type { JsonObject } from '../../core/support/json';
import { errorText } from '../../core/support/words';
import type { RequestResult } from '../metrics';
import { bridgeStream, type DeliveryContext, deliverFailure, relay, rewrite } from '../proxy/deliver';
import type { Upstream } from '../upstreams/registry';
import { Attempt } from './attempt';
import { type Plan, planCall, unchanged } from './plan';
import { ProxyError } from './upstream-request';

export interface CallContext extends DeliveryContext {
  sessionKwargs?: JsonObject;
}

const RETRIED_STATUSES = [429, 502, 503];
const DEFAULT_RETRY_DELAY_MS = 250;
const LONGEST_RETRY_DELAY_MS = 10_000;

export const usesBridge = ({ messages = 'auto', learned }: Upstream) =>
  messages === 'bridge' || (messages === 'auto' && learned.lacksMessages === true);

/** A native route also answers 404 for an unknown model, and that is the client's to see. */
export const isMissingRoute = (status: number, body: string) =>
  [404, 405, 501].includes(status) && !/model/i.test(body);

export function planFor({ asked, upstream, engine, sessionKwargs }: CallContext, captures = true): Promise<Plan> {
  const bridged = asked.dialect === 'messages' && usesBridge(upstream);
  const settings = captures ? upstream : { ...upstream, capture: undefined };
  return planCall(asked, {
    upstream: settings,
    engine,
    sessionKwargs,
    bridged,
    triesTrainingFields: !upstream.learned.refusesTrainingFields,
  });
}

/** Whether a refusal shows that this upstream must be asked another way. What it shows is remembered. */
function learnFrom({ plan, reader: { exchange } }: Attempt, { messages = 'auto', learned }: Upstream): boolean {
  const body = fromUtf8(concatBytes(exchange.chunks));
  const { status = 0 } = exchange;
  if (plan.dialect === 'messages' && messages === 'auto' && isMissingRoute(status, body)) {
    learned.lacksMessages = true;
    return true;
  }
  const triedTraining = plan.added.some(({ field }) => field === 'return_training_metadata');
  if (triedTraining && (status === 400 || status === 422) && /return_(training_metadata|token_ids)/.test(body)) {
    learned.refusesTrainingFields = true;
    return true;
  }
  return false;
}

function retryDelay(
  { retryDelayMs = DEFAULT_RETRY_DELAY_MS }: Upstream,
  retries: number,
  { response }: Attempt,
): number {
  // Jitter keeps a batch of rollouts that failed together from all coming back together.
  const backoff = retryDelayMs * 2 ** retries * (1 + Math.random() / 2);
  return Math.min(LONGEST_RETRY_DELAY_MS, Math.max(backoff, 1000 * Number(response?.headers['retry-after']) || 0));
}

/** Records and answers a request that never reaches the upstream. */
export async function refuse(context: CallContext, status: number, message: string): Promise<RequestResult> {
  const attempt = new Attempt(context, unchanged(context.asked), 1);
  attempt.refuse(status, JSON.stringify(errorBody(context.asked.dialect, status, message)));
  await attempt.save();
  context.client.fail(status, message);
  return { outcome: 'error', retries: 0 };
}

/** Serves one Chat or Messages request. Nothing is tried again once a byte has gone to the client. */
export async function serveModelCall(context: CallContext): Promise<RequestResult> {
  const { upstream, client } = context;
  for (let retries = 0; ; ) {
    let plan: Plan;
    try {
      plan = await planFor(context);
      if (plan.bridged && !context.asked.json?.max_tokens)
        throw ShapeError.expected('max_tokens', 'an integer', undefined);
    } catch (error) {
      if (error instanceof ShapeError) return refuse(context, 400, `${error.message}.`);
      throw error;
    }
    const attempt = new Attempt(context, plan, retries + 1);
    const { exchange, reducer } = attempt.reader;
    const result = (delivered: boolean): RequestResult => ({
      outcome:
        delivered && !(client.left.aborted && !attempt.replyEnded) ? 'ok' : client.left.aborted ? 'cancelled' : 'error',
      usage: reducer.usage,
      firstTokenSeconds: timingOf(exchange, undefined, 0).firstTokenSeconds,
      retries,
    });

    const announced = attempt.announce();
    const response = await attempt
      .send()
      .catch((error: unknown) => (error instanceof ProxyError ? error : new ProxyError(502, errorText(error))));
    if (!(response instanceof ProxyError) && (response.statusCode ?? 502) < 400) {
      const deliver =
        plan.captures || (plan.bridged && plan.json?.stream !== true) ? rewrite : plan.bridged ? bridgeStream : relay;
      return result(await deliver(attempt, context));
    }
    if (!(response instanceof ProxyError)) await attempt.read(() => undefined);
    if (learnFrom(attempt, upstream)) {
      announced.withdraw();
      continue;
    }
    const isTransient =
      response instanceof ProxyError ? response.isTransient : RETRIED_STATUSES.includes(exchange.status ?? 0);
    if (!isTransient || retries >= (upstream.retries ?? 0) || client.left.aborted)
      return result(await deliverFailure(attempt, context));
    await attempt.save();
    await sleep(retryDelay(upstream, retries, attempt), undefined, { signal: client.left }).catch(() => undefined);
    if (client.left.aborted) return result(false);
    retries++;
  }
}
