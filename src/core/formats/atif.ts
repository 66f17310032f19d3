import * as z from 'zod/mini';
import { readTool } from '../protocols/chat/message';
import { decode, joinPath, maybe } from '../support/decode';
import { asArray, asString, dig } from '../support/json';
import type { ContentPart, Message } from '../trace/message';
import type { ModelCall, Trace } from '../trace/trace';
import type { Importer } from './importer';
import { readCallTokens } from './shared/call-tokens';
import { episodeOf, taskOfPrompt } from './shared/episode';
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
  read(record, fallbackId) {
    const id = labelOf(dig(record, 'trajectory_id') ?? dig(record, 'session_id')) ?? fallbackId;
    const main = readTrajectory(record, '', id);
    const firstReply = main.nodes.findIndex((node) => node.sampled);
    const prompt = main.nodes.slice(0, firstReply < 0 ? undefined : firstReply).map((node) => node.message);
    const episode = episodeOf({ id, task: taskOfPrompt(prompt) });
    // Sub-agents may share their parent's `session_id`.
    const { traces, skipped } = readEach(embeddedIn(record, ''), ({ trajectory, path }, position) =>
      readTrajectory(trajectory, path, labelOf(dig(trajectory, 'trajectory_id')) ?? `${id}.${position + 1}`),
    );
    return { traces: [main, ...traces].map((trace) => ({ ...trace, episode })), skipped };
  },
};

function embeddedIn(parent: unknown, base: string): { trajectory: unknown; path: string }[] {
  return asArray(dig(parent, 'subagent_trajectories')).flatMap((trajectory, position) => {
    const path = joinPath(base, 'subagent_trajectories', position);
    return [{ trajectory, path }, ...embeddedIn(trajectory, path)];
  });
}

function readTrajectory(value: unknown, path: string, id: string): Trace {
  const root = new Fields(value, path, new Problems());
  const agent = root.child('agent');
  const model = agent?.text('model_name');
  const builder = new TraceBuilder(agent?.optional('tool_definitions', listOf(readTool)));
  const steps = listOf((step, at) => new Fields(step, at, root.problems))(root.wire.steps, root.pathOf('steps'));
  for (const step of steps) {
    addStep(builder, step, model);
    addObservation(builder, step);
  }
  const built = builder.build(id);
  return {
    ...built,
    agent: agent?.text('name'),
    model: model ?? built.model,
    metrics: numbersIn(root.wire.final_metrics),
    problems: root.problems.found,
  };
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
    step.problems.add(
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
