import * as z from 'zod/mini';
import { readTool } from '../protocols/chat/message';
import { decode, joinPath, maybe } from '../support/decode';
import { asArray, asString, dig } from '../support/json';
import type { ContentPart, Message } from '../trace/message';
import type { ModelCall, Trace } from '../trace/trace';
import type { ImportedRecord, Importer } from './importer';
import { readCallTokens } from './shared/call-tokens';
import { episodeOf, taskOfTrace } from './shared/episode';
import { epochSeconds, Fields, hasKeys, labelOf, listOf, numbersIn, readEach } from './shared/fields';
import { Problems } from './shared/problems';
import { TraceBuilder } from './shared/trace-builder';

const contentSchema = maybe(z.union([z.string(), z.array(z.unknown())], { error: 'a string or an array of parts' }));

const stepSchema = z.object({
  source: z.string(),
  message: contentSchema,
  reasoning_content: maybe(z.string()),
  tool_calls: maybe(
    z.array(
      z.object({ tool_call_id: maybe(z.string()), function_name: z.string(), arguments: z.optional(z.unknown()) }),
    ),
  ),
});

const observationSchema = z.object({
  results: z.array(
    z.object({
      source_call_id: maybe(z.string()),
      content: contentSchema,
      subagent_trajectory_ref: maybe(z.array(z.unknown())),
    }),
  ),
});

const TOKEN_KEYS = { prompt: 'prompt_token_ids', completion: 'completion_token_ids', logprobs: 'logprobs' };

/** Harbor's Agent Trajectory Interchange Format. An embedded sub-agent is another trace of the same episode. */
export const atif: Importer = {
  id: 'atif',
  recognises: (record) => /^ATIF-/.test(asString(dig(record, 'schema_version')) ?? '') && hasKeys(record, 'steps'),
  read: (record, fallbackId) => readTrajectories([{ trajectory: record, path: '' }], fallbackId),
};

interface Part {
  trajectory: unknown;
  path: string;
}

/** One agent's rollout, from one trajectory or from several that follow each other, and then its sub-agents. */
export function readTrajectories(parts: Part[], fallbackId: string): ImportedRecord {
  const first = parts[0]?.trajectory;
  const id = labelOf(dig(first, 'trajectory_id') ?? dig(first, 'session_id')) ?? fallbackId;
  const main = readParts(parts, id);
  const episode = episodeOf({ id, task: taskOfTrace(main) });
  // Sub-agents may share their parent's `session_id`.
  const { traces, skipped } = readEach(parts.flatMap(embeddedIn), (part, position) =>
    readParts([part], labelOf(dig(part.trajectory, 'trajectory_id')) ?? `${id}.${position + 1}`),
  );
  return { traces: [main, ...traces].map((trace) => ({ ...trace, episode })), skipped };
}

function embeddedIn(parent: Part): Part[] {
  return asArray(dig(parent.trajectory, 'subagent_trajectories')).flatMap((trajectory, position) => {
    const part = { trajectory, path: joinPath(parent.path, 'subagent_trajectories', position) };
    return [part, ...embeddedIn(part)];
  });
}

/** Each part starts from a context of its own. */
function readParts(parts: Part[], id: string): Trace {
  const problems = new Problems();
  const roots = parts.map(({ trajectory, path }) => new Fields(trajectory, path, problems));
  const agent = roots[0]?.child('agent');
  const model = agent?.text('model_name');
  const builder = new TraceBuilder(agent?.optional('tool_definitions', listOf(readTool)));
  const metrics: Record<string, number> = {};
  for (const [position, root] of roots.entries()) {
    builder.restart();
    for (const step of listOf((each, at) => new Fields(each, at, problems))(root.wire.steps, root.pathOf('steps'))) {
      addStep(builder, step, model);
      addObservation(builder, step);
    }
    const next = root.text('continued_trajectory_ref');
    // A continuation's totals include those before it.
    if (next && roots[position + 1]?.path.includes(next)) continue;
    if (next)
      problems.addLink(root.pathOf('continued_trajectory_ref'), `goes on in ${next}, which is not part of this trace.`);
    for (const [name, total] of Object.entries(numbersIn(root.wire.final_metrics)))
      metrics[name] = (metrics[name] ?? 0) + total;
  }
  const built = builder.build(id);
  return { ...built, agent: agent?.text('name'), model: model ?? built.model, metrics, problems: problems.found };
}

function addStep(builder: TraceBuilder, step: Fields, agentModel: string | undefined): void {
  const wire = decode(stepSchema, step.wire, step.path);
  const toolCalls = wire.tool_calls?.map((call) => ({
    id: call.tool_call_id ?? '',
    name: call.function_name,
    arguments: asString(call.arguments) ?? JSON.stringify(call.arguments ?? {}),
  }));
  const message: Message = {
    role: wire.source === 'agent' ? 'assistant' : wire.source,
    content: readContent(wire.message),
    reasoning: wire.reasoning_content || undefined,
    toolCalls: toolCalls?.length ? toolCalls : undefined,
  };
  if (dig(step.wire, 'extra', 'context_management', 'boundary') === 'replace') builder.restart();
  const wasSampled = wire.source === 'agent' && step.wire.is_copied_context !== true && step.wire.llm_call_count !== 0;
  if (!wasSampled) {
    builder.add(message);
    return;
  }
  const metrics = step.child('metrics');
  const call: ModelCall = {
    model: step.text('model_name') ?? agentModel,
    end: epochSeconds(step.wire.timestamp),
    usage: metrics && {
      promptTokens: metrics.number('prompt_tokens'),
      completionTokens: metrics.number('completion_tokens'),
      cachedTokens: metrics.number('cached_tokens'),
      cost: metrics.number('cost_usd'),
    },
  };
  builder.answer({ reply: message, call, ...(metrics && readCallTokens(metrics, TOKEN_KEYS)) });
}

function addObservation(builder: TraceBuilder, step: Fields): void {
  const observation = step.optional('observation', (value, path) => decode(observationSchema, value, path));
  observation?.results.forEach(({ source_call_id: toolCallId, content, subagent_trajectory_ref }, position) => {
    // A result that answers no call reaches the model as a user's message.
    if (content !== undefined || toolCallId) {
      builder.add({ role: toolCallId ? 'tool' : 'user', content: readContent(content), toolCallId });
    }
    const files = subagent_trajectory_ref?.flatMap((ref) => asString(dig(ref, 'trajectory_path')) ?? []);
    if (!files?.length) return;
    step.problems.addLink(
      step.pathOf('observation', 'results', position, 'subagent_trajectory_ref'),
      `refers to sub-agents in other files, which are not part of this trace: ${files.join(', ')}.`,
    );
  });
}

/** An image is only a path in ATIF, and no path in a trace is ever opened. */
function readContent(content: string | unknown[] | undefined): Message['content'] {
  if (!Array.isArray(content)) return content ?? '';
  return content.map((part): ContentPart => {
    const text = asString(dig(part, 'text'));
    return text === undefined ? { type: 'other', value: part } : { type: 'text', text };
  });
}
