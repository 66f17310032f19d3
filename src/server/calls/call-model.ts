import { setTimeout as sleep } from 'node:timers/promises';
import type { PostToModel } from '../../core/engines/token-routes/routes';
import type { ExchangeReader } from '../../core/protocols/exchange';
import { timingOf } from '../../core/protocols/timing';
import type { ProxiedCall } from '../../core/recordings/recorded-trace';
import { tryParseJson } from '../../core/support/json';
import { ShapeError } from '../../core/support/shape-error';
import { type Exchange, responseText } from '../../core/trace/exchange';
import type { Turn } from '../../core/trace/turn';
import type { RequestResult } from '../metrics';
import type { Upstream } from '../upstreams/registry';
import { Attempt, type CallOptions, type CallServices } from './attempt';
import { describeFallbacks, fallbacksFor } from './fallbacks';
import { modelOf, type Plan, planCall, readRequest, servingOf, unchanged } from './plan';

export interface FinishedCall {
  exchange: Exchange;
  reader: ExchangeReader;
  /** With the tokens that capture filled in. Empty if the call gave no usable reply. */
  turns: Turn[];
  result: RequestResult;
}

const DEFAULT_RETRY_DELAY_MS = 250;
const LONGEST_RETRY_DELAY_MS = 10_000;

/** A native route also answers 404 for an unknown model, and that is the client's to see. */
export const isMissingRoute = (status: number, body: string) =>
  [404, 405, 501].includes(status) && !/model/i.test(body);

/** Whether a refusal shows that this upstream needs the bridge, which is then remembered. */
function learnMissingRoute({ plan, reader: { exchange } }: Attempt, upstream: Upstream): boolean {
  const { learned } = upstream;
  const { protocol, json = {} } = plan;
  const body = responseText(exchange);
  const { status = 0 } = exchange;
  // A 404 may also be for an earlier response that the request names.
  const refersBack = protocol.references?.idsIn(json).some((id) => body.includes(id));
  if (servingOf(upstream, protocol) === 'auto' && isMissingRoute(status, body) && !refersBack) {
    learned.lacksRoute = { ...learned.lacksRoute, [protocol.id]: true };
    return true;
  }
  return false;
}

/** Only a call that was then accepted shows that the changes were needed. */
function rememberFallbacks({ warn }: CallServices, { upstream, request }: CallOptions, changes: string[]): void {
  const model = modelOf(request);
  const known = upstream.learned.fallbacks?.get(model) ?? [];
  const added = changes.filter((change) => !known.includes(change));
  if (!added.length) return;
  upstream.learned.fallbacks = new Map(upstream.learned.fallbacks).set(model, [...known, ...added]);
  warn(`Upstream "${upstream.name}", model ${JSON.stringify(model)}: ${describeFallbacks(added)}`);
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

async function readWhole(attempt: Attempt): Promise<boolean> {
  if (attempt.accepted) await attempt.read();
  await attempt.save();
  return attempt.reader.exchange.outcome === 'complete';
}

async function finish(attempt: Attempt, { signal, deliver = readWhole }: CallOptions, retries: number) {
  const delivered = await deliver(attempt);
  const { exchange, reducer } = attempt.reader;
  const result: RequestResult = {
    outcome: delivered && !(signal.aborted && !attempt.replyEnded) ? 'ok' : signal.aborted ? 'cancelled' : 'error',
    usage: reducer.usage,
    firstTokenSeconds: timingOf(exchange, undefined, 0).firstTokenSeconds,
    retries,
  };
  return { exchange, reader: attempt.reader, turns: attempt.turns, result };
}

/** Records and answers a request that never reaches the upstream. */
export function refuseCall(services: CallServices, options: CallOptions, status: number, message: string) {
  const attempt = new Attempt(services, options, unchanged(options.request), 1, modelPoster);
  attempt.refuse(status, JSON.stringify(options.request.protocol.errorBody(status, message)));
  return finish(attempt, options, 0);
}

/**
 * Makes one model call, with the upstream's retries, and records each attempt.
 * A call that fails or is stopped still resolves: its exchange says what happened.
 */
export function callModel(services: CallServices, options: CallOptions): Promise<FinishedCall> {
  const call = attemptUntilDone(services, options).finally(() => services.inFlight?.delete(call));
  services.inFlight?.add(call);
  return call;
}

/** Makes a call that is no turn of a recorded trace. Each attempt goes to `record`, to be stored with what it serves. */
export function callModelAside(
  options: Omit<CallOptions, 'traceId'>,
  record: (call: ProxiedCall) => unknown,
  warn: CallServices['warn'] = () => {},
) {
  const begin = (_traceId: string, call: ProxiedCall) => ({
    save: async () => void (await record(call)),
    withdraw() {},
    progress() {},
    async saveTail() {},
  });
  return callModel({ recorder: { begin }, warn }, { ...options, traceId: '', skipDefaults: true });
}

/** The server's own reason for giving no reply. */
export function failureOf({ upstream, request }: Pick<CallOptions, 'upstream' | 'request'>, exchange: Exchange): Error {
  const { status = 0, error, refusal } = exchange;
  const reason = error?.message ?? refusal?.reason ?? 'The server sent no reply.';
  return new Error(
    status >= 400 ? `"${upstream.name}" answered ${request.path} with HTTP ${status}: ${reason}` : reason,
  );
}

/** For engines, which read more from an answer than its reply. */
export function modelPoster(
  caller: Pick<CallOptions, 'upstream' | 'signal' | 'headers'>,
  record: (call: ProxiedCall) => unknown,
): PostToModel {
  return async (protocol, body) => {
    const options = { ...caller, request: readRequest(protocol, protocol.path, body) };
    const { exchange } = await callModelAside(options, record);
    const json = exchange.status === 200 ? tryParseJson(responseText(exchange)) : undefined;
    if (json === undefined) throw failureOf(options, exchange);
    return json;
  };
}

async function attemptUntilDone(services: CallServices, options: CallOptions): Promise<FinishedCall> {
  const { upstream, request, signal } = options;
  const trying: string[] = [];
  for (let retries = 0; ; ) {
    let plan: Plan;
    try {
      plan = await planCall({ ...options, accessToken: services.accessToken, trying });
      if (plan.bridged && request.protocol.needsLength && !request.json?.max_tokens)
        throw ShapeError.expected('max_tokens', 'an integer', undefined);
    } catch (error) {
      if (error instanceof ShapeError) return refuseCall(services, options, 400, `${error.message}.`);
      throw error;
    }
    const attempt = new Attempt(services, options, plan, retries + 1, modelPoster);
    const announced = attempt.announce();
    await attempt.send();
    if (attempt.accepted) rememberFallbacks(services, options, trying);
    else {
      const { exchange } = attempt.reader;
      const fallbacks = fallbacksFor(plan.fallbacks, plan.json ?? {}, exchange.status ?? 0, responseText(exchange));
      trying.push(...fallbacks.map(({ change }) => change));
      if (fallbacks.length || learnMissingRoute(attempt, upstream)) {
        announced.withdraw();
        continue;
      }
    }
    if (attempt.isTransient && retries < (upstream.retries ?? 0) && !signal.aborted) {
      await attempt.save();
      await sleep(retryDelay(upstream, retries, attempt), undefined, { signal }).catch(() => undefined);
      if (!signal.aborted) {
        retries++;
        continue;
      }
    }
    return finish(attempt, options, retries);
  }
}
