import * as z from 'zod/mini';
import type { Answer, Question } from '../../core/compare/comparison';
import { resolveSampling } from '../../core/defaults/resolve';
import { engineOf } from '../../core/engines';
import { protocolOf } from '../../core/protocols';
import { pathOf } from '../../core/protocols/protocol';
import { ROUTES } from '../../core/sampling/launch';
import { decode } from '../../core/support/decode';
import { asString, withoutUndefined } from '../../core/support/json';
import { isMissingRoute, modelPoster } from '../calls/call-model';
import { planCall, readRequest, servingOf, usesBridge } from '../calls/plan';
import { withTimeout } from '../calls/timeout';
import { ProxyError } from '../calls/upstream-request';
import { callUpstream, detect, routeCaller } from './detect';
import { type ProbeServices, saveReportCall } from './probe-folder';
import type { Upstream } from './registry';

export const REPORT_TIMEOUT_MS = 20_000;

/** The call that the proxy would really make for a request: bridged if need be, and with its defaults. */
export async function planQuestion(upstream: Upstream, { dialect, request }: Question, signal: AbortSignal) {
  const seen = await detect(upstream, signal);
  if (seen.unreachable) throw new ProxyError(502, seen.problem ?? '');
  const engine = engineOf(upstream.engine ?? seen.engine, seen.gateway);
  const protocol = protocolOf(dialect);
  const path = pathOf(protocol, engine);
  if (servingOf(upstream, protocol) === 'auto') {
    const { status, text } = await callUpstream(upstream, path, {}, signal);
    upstream.learned.lacksRoute = { ...upstream.learned.lacksRoute, [protocol.id]: isMissingRoute(status, text) };
  }
  const model = asString(request.model) ?? seen.models[0]?.id;
  const plan = await planCall({
    upstream: { ...upstream, capture: undefined },
    request: readRequest(protocol, path, withoutUndefined({ ...request, model })),
    engine,
    bridged: usesBridge(upstream, protocol),
  });
  const served = seen.models.find(({ id }) => id === model);
  return { engine, plan, body: plan.json ?? {}, model, served, isUnlisted: !served && seen.models.length > 0 };
}

/** How an upstream would sample a request, from what it reports and its engine's rules. */
export async function askSampling(
  services: ProbeServices,
  upstream: Upstream,
  question: Question,
  cancelled?: AbortSignal,
): Promise<Answer> {
  const answer = await withTimeout(REPORT_TIMEOUT_MS, cancelled, (signal) =>
    samplingOf(services, upstream, question, signal),
  );
  cancelled?.throwIfAborted();
  return answer;
}

async function samplingOf(
  services: ProbeServices,
  upstream: Upstream,
  question: Question,
  signal: AbortSignal,
): Promise<Answer> {
  const { engine, plan, body, model, served, isUnlisted } = await planQuestion(upstream, question, signal);
  const call = routeCaller(upstream, signal);
  const post = modelPoster({ upstream: { ...upstream, retries: 0 }, signal }, (made) => saveReportCall(services, made));
  const [report, prompt] = await Promise.all([
    engine.reportSampling?.(call, model, plan.protocol.id, body, post),
    plan.protocol.takesTokenFields ? engine.renderPrompt?.(call, body) : undefined,
  ]);
  const effective = resolveSampling({
    engine,
    route: decode(z.enum(ROUTES), plan.protocol.id, 'dialect'),
    request: body,
    added: plan.added.map(({ field }) => field),
    launch: { ...question.launch, ...withoutUndefined({ max_model_len: served?.contextLength }) },
    modelFile: question.modelFile,
    promptTokens: report?.promptTokens ?? prompt?.ids.length,
    report,
  });
  if (isUnlisted) effective.notes.push(`The server lists no model named "${model}".`);
  if (plan.bridged) effective.notes.push(`The proxy bridges ${protocolOf(question.dialect).label} to Chat here.`);
  if (signal.aborted)
    effective.notes.push(`The server did not describe itself within ${REPORT_TIMEOUT_MS / 1000} seconds.`);
  return { effective, prompt, model, weights: report?.model ?? served?.root ?? model };
}
