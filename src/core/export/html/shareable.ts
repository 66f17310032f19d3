import { atExample } from '../../checks/links';
import type { TraceReport } from '../../checks/report';
import { digest, toUtf8 } from '../../support/bytes';
import { asString, dig, isObject, type JsonObject } from '../../support/json';
import { memoised } from '../../support/lists';
import { type ContentPart, type Message, wholeText } from '../../trace/message';
import type { ModelCall, Trace, TraceError } from '../../trace/trace';
import { KEY, keepPlainWords, lastPartOf, redact, redactName } from './redact';

const fingerprint = (value: unknown) => digest(toUtf8(JSON.stringify(value) ?? '')).slice(0, 8);

const textOf = memoised((trace: Trace) => trace.nodes.map(({ message }) => wholeText(message)).join('\n'));

/** What the model saw and wrote is shared as it is, so the sender must be told. */
export const textHoldsKey = (trace: Trace) => textOf(trace).search(KEY) >= 0;

const SHORTEST_PRIVATE = 6;

/** The hosts and header values of its calls, which an error may repeat. */
const privateValuesOf = memoised(({ calls }: Trace): string[] => {
  const values = calls.flatMap(({ exchange }) => {
    if (!exchange) return [];
    const headers = [...exchange.requestHeaders, ...exchange.responseHeaders].filter(
      ([name, value]) => value.length >= SHORTEST_PRIVATE && !/^(content-|accept|connection|transfer-)/i.test(name),
    );
    return [
      /\/\/(?:[^/@]*@)?([^/:]{3,})/.exec(exchange.url ?? '')?.[1] ?? [],
      headers.map(([, value]) => value),
    ].flat();
  });
  return [...new Set(values)].sort((a, b) => b.length - a.length);
});

/** Redacts every name in plain data, keys included. */
function withNamesRedacted<T>(value: T): T {
  if (typeof value === 'string') return redactName(value) as T;
  if (Array.isArray(value)) return value.map(withNamesRedacted) as T;
  return isObject(value) ? (Object.fromEntries(Object.entries(value).map(withNamesRedacted)) as T) : value;
}

const PRIVATE_FIELD = /header|key$|auth|secret|passw|cred|cookie|^env$|query|url|host|port$|token$/i;
const TEXT_SETTING = /^(stop|stop_sequences|(reasoning_)?effort|tool_choice|type|verbosity)$/;
const TEXT_INFO = /^((expected|gold|reference)_?)?(answer|solution)$|^(ground_?truth|reference|target|expected)$/i;

/** Free-form fields can hold anything under any name, so of their text only that under a `textKey` is kept. */
function numbersAnd(textKey: RegExp, fields: JsonObject): JsonObject {
  const kept = Object.entries(fields).flatMap(([key, value]): [string, unknown][] => {
    if (PRIVATE_FIELD.test(key) && typeof value !== 'boolean') return [];
    if (isObject(value)) {
      const inner = numbersAnd(textKey, value);
      return Object.keys(inner).length ? [[key, inner]] : [];
    }
    const isKept = (item: unknown) =>
      typeof item === 'string' ? textKey.test(key) : item === null || typeof item !== 'object';
    return [value].flat().every(isKept) ? [[key, value]] : [];
  });
  return Object.fromEntries(kept.map(([key, value]) => [redactName(key), redactValue(value)]));
}

/** An answer or a stop string may begin with a slash and be no path. */
const redactValue = (value: unknown): unknown =>
  typeof value === 'string' ? redact(value) : Array.isArray(value) ? value.map(redactValue) : value;

/** Two that differed still differ, so a fork keeps its cause. */
const standIn = (value: unknown) => ({ type: asString(dig(value, 'type')), leftOut: fingerprint(value) });

function shareablePart(part: ContentPart): ContentPart {
  if (part.type === 'other') return { type: 'other', value: standIn(part.value) };
  if (part.type === 'text' || part.url.startsWith('data:image/')) return part;
  return { type: 'image', url: `its address is left out (${fingerprint(part.url)})` };
}

const shareableMessage = ({ content, providerState, ...message }: Message): Message => ({
  ...message,
  content: typeof content === 'string' ? content : content.map(shareablePart),
  providerState: providerState?.map(standIn),
});

/** A hub id has one slash at most. */
const modelName = (name: string | undefined) =>
  name && (/^[^:]*[/\\].*[/\\]/.test(name) ? redact(lastPartOf(name)) : redactName(name));

function shareableId(id: string): string {
  const redacted = redactName(id);
  return redacted === id ? id : `${redacted} ${fingerprint(id)}`;
}

/** A copy without the wire, replays, or anything that says where it ran. Fields are listed, so a new one stays behind. */
export function shareableTrace(trace: Trace): Trace {
  const { episode, agent, trainable, isRemoved, rewards, advantage, metrics, ok, stopCondition, phases } = trace;
  const known = privateValuesOf(trace);
  const errorOf = ({ type, message, statusCode }: TraceError): TraceError => ({
    type: redactName(type),
    message: keepPlainWords(message, known),
    statusCode,
  });
  const callOf = ({ node, finishReason, ownFinishReason, usage, start, end, ...call }: ModelCall): ModelCall => ({
    ...withNamesRedacted({ node, finishReason, ownFinishReason, usage, start, end }),
    model: modelName(call.model),
    sampling: call.sampling && numbersAnd(TEXT_SETTING, call.sampling),
    error: call.error && errorOf(call.error),
  });
  const { env, task, step, split } = episode;
  return {
    id: shareableId(trace.id),
    episode: { ...withNamesRedacted({ env, task, step, split }), errors: episode.errors.map(errorOf) },
    ...withNamesRedacted({ agent, trainable, isRemoved, rewards, advantage, metrics, ok, phases }),
    stopCondition: stopCondition && keepPlainWords(stopCondition, known),
    model: modelName(trace.model),
    tools: trace.tools,
    nodes: trace.nodes.map((node) => ({
      ...node,
      message: shareableMessage(node.message),
      weightVersions: withNamesRedacted(node.weightVersions),
    })),
    calls: trace.calls.map(callOf),
    info: trace.info && numbersAnd(TEXT_INFO, trace.info),
    errors: trace.errors.map(errorOf),
    keepsSpecialTokens: trace.keepsSpecialTokens,
    mediaTokens: trace.mediaTokens,
    // Their words are in the findings.
    problems: trace.problems.map(({ node, path }) => ({ node, path: redact(path), message: '' })),
  };
}

/** Findings quote the rollout's text, which is shared anyway, and those about a frame quote the wire, which is not. */
export function shareableReport({ findings, notChecked, mismatch }: TraceReport, trace: Trace): TraceReport {
  const isInText = (found: string) => textOf(trace).includes(found.replace(/…$/, '').replaceAll('\\\\', '\\'));
  const models = [trace.model, trace.rendererModel].flatMap((name) => name || []);
  const withoutModelPaths = (text: string) =>
    models.reduce((rest, name) => rest.replaceAll(name, () => modelName(name) ?? ''), text);
  return {
    findings: findings.map(atExample).map(({ frame, call: _call, message, ...finding }) => ({
      ...finding,
      trace: shareableId(finding.trace),
      message:
        frame === undefined
          ? redact(withoutModelPaths(message), isInText)
          : keepPlainWords(message, privateValuesOf(trace)),
    })),
    notChecked,
    mismatch: withNamesRedacted(mismatch),
  };
}
