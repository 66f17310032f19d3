import { asArray, asString, dig, isObject, type JsonObject, pick } from '../support/json';
import { hasTokens, type ModelCall, type Trace, type TraceError, type Usage } from '../trace/trace';
import { promptIdsOf, whyInexact } from './exactness';
import { type Note, writeNode, writeTools } from './verifiers-nodes';
import { withoutPrivateKeys } from './verifiers-source';

const KEPT_FROM_SOURCE = [
  'verifiers',
  'root_reply',
  'extra_usage',
  'request_rewrites',
  'response_rewrites',
  'is_completed',
  'is_timeout',
];

export function writeTrace(trace: Trace, source: unknown, onNote: Note): JsonObject {
  const notes = new Set<string>();
  const note: Note = (change) => void notes.add(change);
  // The format cannot say that ids are doubtful, but it can keep a trainer away from them.
  const doubt = hasTokens(trace) && trace.trainable ? whyInexact(trace) : undefined;
  if (doubt) note(`it is marked as not trainable, since ${doubt}`);
  const nodes = trace.nodes.map((node, position) => writeNode(node, dig(source, 'nodes', position), note));
  const sourceCalls = asArray(dig(source, 'calls'));
  const calls = trace.calls.map((call, position) =>
    writeCall(call, sourceCalls.length === trace.calls.length ? sourceCalls[position] : undefined, note),
  );
  for (const change of notes) onNote(change);

  const info = dig(source, 'info');
  return {
    version: 1,
    id: trace.id,
    task: writeTask(trace, dig(source, 'task')),
    agent: { config: writeConfig(trace, source), name: trace.agent, trainable: trace.trainable && !doubt },
    tools: writeTools(trace.tools, dig(source, 'tools')),
    nodes,
    calls,
    mm_token_type_id_map: trace.mediaTokens && mapValues(trace.mediaTokens, (kind) => (kind === 'image' ? 1 : 2)),
    rewards: mapValues(trace.rewards, (reward) =>
      reward && Number.isFinite(reward.score * reward.weight) ? reward : null,
    ),
    metrics: trace.metrics,
    info: {
      ...(isObject(info) && info),
      ...pick(trace, 'advantage'),
      ...pick(trace.info, 'tokenloupe_marks'),
      ...(promptIdsOf(trace) === 'derived' && { tokenloupe_prompt_ids: 'derived' }),
      ...(notes.size > 0 && { tokenloupe_notes: [...notes] }),
    },
    is_completed: true,
    ...pick(source, ...KEPT_FROM_SOURCE),
    // A failure of the whole episode is written on the episode.
    ok: trace.ok || dig(source, 'ok') === true,
    stop_condition: trace.stopCondition,
    errors: trace.errors.map(writeError),
    timing: writeTiming(trace, dig(source, 'timing')),
  };
}

const mapValues = <T>(map: Record<string, T>, change: (value: T) => unknown) =>
  Object.fromEntries(Object.entries(map).map(([key, value]) => [key, change(value)]));

export function writeTask({ episode }: Trace, source: unknown): JsonObject {
  if (!isObject(source)) return { type: 'Task', data: { name: episode.task } };
  // The oldest files have the data in place of the task.
  return isObject(source.data) ? { type: 'Task', ...source } : { type: 'Task', data: source };
}

/** Only named fields are copied: a config also holds client headers, key names and environment values. */
function writeConfig({ model, rendererModel }: Trace, source: unknown): JsonObject {
  const config = dig(source, 'agent', 'config') ?? dig(source, 'agent');
  const harness = asString(dig(config, 'harness', 'id'));
  return {
    model: asString(dig(config, 'model')) ?? model,
    harness: harness ? { id: harness } : undefined,
    client: rendererModel ? { type: 'train', renderer_model_name: rendererModel } : undefined,
    sampling: withoutPrivateKeys(dig(config, 'sampling')),
    ...pick(config, 'max_turns', 'max_input_tokens', 'max_output_tokens', 'max_total_tokens'),
  };
}

const FINISH_REASONS = new Set([undefined, 'stop', 'length', 'tool_calls']);

function writeCall(call: ModelCall, source: unknown, note: Note): JsonObject {
  const isKnownFinish = FINISH_REASONS.has(call.finishReason);
  if (!isKnownFinish) note(`the finish reason "${call.finishReason}" is dropped`);
  return {
    node: call.node,
    model: call.model,
    sampling: writeSampling(dig(source, 'sampling') ?? call.sampling, note),
    endpoint: call.endpoint,
    finish_reason: isKnownFinish ? call.finishReason : undefined,
    usage: call.usage && writeUsage(call.usage),
    time: { start: call.start, end: call.end },
    error: call.error && writeError(call.error),
    ...pick(source, 'policy', 'acp'),
  };
}

const isNumber = (value: unknown) => typeof value === 'number';

const TYPED_SAMPLING = new Map<string, (value: unknown) => boolean>([
  ['temperature', isNumber],
  ['top_p', isNumber],
  ['max_tokens', Number.isInteger],
  ['max_completion_tokens', Number.isInteger],
  ['reasoning_effort', (value) => typeof value === 'string'],
  ['extra_body', isObject],
]);

/** A recording also has the calls that a server refused, and one mistyped value makes verifiers refuse the file. */
function writeSampling(sampling: unknown, note: Note): JsonObject | undefined {
  const fields = withoutPrivateKeys(sampling);
  if (!isObject(fields)) return undefined;
  const kept = Object.entries(fields).filter(([key, value]) => {
    const fits = value == null || (TYPED_SAMPLING.get(key)?.(value) ?? true);
    if (!fits) note(`a ${key} of the wrong type is dropped`);
    return fits;
  });
  return Object.fromEntries(kept);
}

/** verifiers needs both counts, and leaves cached tokens out of the prompt's. */
function writeUsage({ promptTokens, completionTokens, cachedTokens, reasoningTokens, cost }: Usage) {
  if (promptTokens === undefined || completionTokens === undefined) return undefined;
  return {
    prompt_tokens: promptTokens - (cachedTokens ?? 0),
    completion_tokens: completionTokens,
    cached_input_tokens: cachedTokens,
    reasoning_tokens: reasoningTokens,
    cost,
  };
}

export function writeError({ type, message, statusCode, traceback }: TraceError): JsonObject {
  return { type, message, status_code: statusCode, traceback };
}

function writeTiming({ phases, calls }: Trace, source: unknown): JsonObject {
  const spans = phases.map(({ name, start, end }) => [
    name,
    { start, end, ...pick(dig(source, name), 'model', 'harness') },
  ]);
  // Left out, the start would become the moment of loading. Zero is verifiers' word for unknown.
  return { start: dig(source, 'start') ?? phases[0]?.start ?? calls[0]?.start ?? 0, ...Object.fromEntries(spans) };
}
