import type { Question } from '../../core/compare/comparison';
import { probeSampling } from '../../core/probe';
import type { ProbeProgress, ProbeResult } from '../../core/probe/result';
import { type JsonObject, tryParseJson, withoutUndefined } from '../../core/support/json';
import { responseText } from '../../core/trace/exchange';
import { callModel } from '../calls/call-model';
import { readRequest } from '../calls/plan';
import { withTimeout } from '../calls/timeout';
import { ProxyError } from '../calls/upstream-request';
import { type ProbeServices, probeRecorder } from './probe-folder';
import type { Upstream } from './registry';
import { planQuestion, REPORT_TIMEOUT_MS } from './sampling';

/**
 * Measures the server's own defaults, so it skips the proxy's.
 * Its hundreds of calls get a recording of their own, apart from the user's rollouts, and count in no metric.
 */
export async function measureSampling(
  services: ProbeServices,
  upstream: Upstream,
  question: Question,
  options: { signal: AbortSignal; onProgress(progress: ProbeProgress): void },
): Promise<ProbeResult> {
  const { engine, plan, body, model } = await withTimeout(REPORT_TIMEOUT_MS, options.signal, (signal) =>
    planQuestion(upstream, question, signal),
  );
  const recorder = await probeRecorder(services);
  const send = async (request: JsonObject) => {
    const { exchange } = await callModel(
      { ...services, recorder },
      {
        // Retries would go beyond the number of requests that the user agreed to.
        upstream: { ...upstream, retries: 0 },
        request: readRequest(plan.protocol, plan.path, request),
        traceId: `probe-${upstream.name}`,
        signal: options.signal,
        skipDefaults: true,
      },
    );
    const { status, error } = exchange;
    if (!status || error?.type === 'ConnectionError') throw new ProxyError(502, error?.message ?? 'It was stopped.');
    return { status, json: tryParseJson(responseText(exchange)) };
  };
  const base = withoutUndefined({ model, chat_template_kwargs: body.chat_template_kwargs });
  const target = { engine: engine.id, gateway: engine.gateway, protocol: plan.protocol.id, base, send };
  return probeSampling(target, options).finally(() => recorder.close());
}
