import type { Answer, Question } from '../../core/compare/comparison';
import { resolveSampling } from '../../core/defaults/resolve';
import { engineOf } from '../../core/engines';
import { DIALECT_PATHS } from '../../core/protocols/dialect';
import { asString, withoutUndefined } from '../../core/support/json';
import { isMissingRoute } from '../calls/call-model';
import { planCall, readRequest } from '../calls/plan';
import { withTimeout } from '../calls/timeout';
import { ProxyError } from '../calls/upstream-request';
import { callUpstream, detect, routeCaller } from './detect';
import type { Upstream } from './registry';

export const REPORT_TIMEOUT_MS = 20_000;

/** The call that the proxy would really make for a request: bridged if need be, and with its defaults. */
export async function planQuestion(upstream: Upstream, { dialect, request }: Question, signal: AbortSignal) {
  const seen = await detect(upstream, signal);
  if (seen.unreachable) throw new ProxyError(502, seen.problem ?? '');
  const engine = engineOf(upstream.engine ?? seen.engine, seen.gateway);
  if (dialect === 'messages' && (upstream.messages ?? 'auto') === 'auto') {
    const { status, text } = await callUpstream(upstream, DIALECT_PATHS.messages, {}, signal);
    upstream.learned.lacksMessages = isMissingRoute(status, text);
  }
  const model = asString(request.model) ?? seen.models[0]?.id;
  const path = (dialect === 'chat' && engine.chatPath) || DIALECT_PATHS[dialect];
  const plan = await planCall({
    upstream: { ...upstream, capture: undefined },
    request: readRequest(dialect, path, withoutUndefined({ ...request, model })),
    engine,
  });
  return { engine, plan, body: plan.json ?? {}, model, served: seen.models.find(({ id }) => id === model) };
}

/** How an upstream would sample a request, from what it reports and its engine's rules. */
export async function askSampling(upstream: Upstream, question: Question, cancelled?: AbortSignal): Promise<Answer> {
  const answer = await withTimeout(REPORT_TIMEOUT_MS, cancelled, (signal) => samplingOf(upstream, question, signal));
  cancelled?.throwIfAborted();
  return answer;
}

async function samplingOf(upstream: Upstream, question: Question, signal: AbortSignal): Promise<Answer> {
  const { engine, plan, body, model, served } = await planQuestion(upstream, question, signal);
  const call = routeCaller(upstream, signal);
  const [report, prompt] = await Promise.all([
    engine.reportSampling?.(call, model, plan.dialect, body),
    plan.dialect === 'chat' ? engine.renderPrompt?.(call, body) : undefined,
  ]);
  const effective = resolveSampling({
    engine,
    route: plan.dialect,
    request: body,
    added: plan.added.map(({ field }) => field),
    launch: { ...question.launch, ...withoutUndefined({ max_model_len: served?.contextLength }) },
    modelFile: question.modelFile,
    promptTokens: report?.promptTokens ?? prompt?.ids.length,
    report,
  });
  if (plan.bridged) effective.notes.push('The proxy bridges Messages to Chat here.');
  if (signal.aborted)
    effective.notes.push(`The server did not describe itself within ${REPORT_TIMEOUT_MS / 1000} seconds.`);
  return { effective, prompt, model, weights: report?.model ?? served?.root ?? model };
}
