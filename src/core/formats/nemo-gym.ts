import { responses } from '../protocols/responses';
import { readResponseItems } from '../protocols/responses/items';
import { isEmptyArray } from '../support/column';
import { asString, dig, isObject } from '../support/json';
import type { Message } from '../trace/message';
import type { ModelCall, TraceError } from '../trace/trace';
import type { Importer } from './importer';
import type { RunLayout } from './layouts';
import { readCallTokens } from './shared/call-tokens';
import { episodeOf, groupOf, taskOfTrace } from './shared/episode';
import { Fields, hasKeys, listOf, numbersIn, only, rewardsOf } from './shared/fields';
import { Problems } from './shared/problems';
import { TraceBuilder } from './shared/trace-builder';

export const nemoGymLayout: RunLayout = {
  optional: /_failures\.jsonl$/,
  ignored: /_(materialized_inputs\.jsonl|reward_profiling\.jsonl|(aggregate|agent)_metrics\.json)$/,
};

const TOKEN_KEYS = { prompt: 'prompt_token_ids', completion: 'generation_token_ids', logprobs: 'generation_log_probs' };
const NOT_METRICS = ['reward', 'id', '_ng_task_index', '_ng_rollout_index', '_ng_failure_terminal'];

interface Entry {
  message: Message;
  tokens?: Fields;
  /** What its call saw, where that need not be the entries before it. */
  context?: Message[];
}

/** The output lists the items of all calls, and the tools' results. The last item of a call has that call's tokens. */
function readItems(value: unknown, path: string, problems: Problems): Entry[] {
  const items = listOf((item, at) => new Fields(item, at, problems))(value, path);
  let start = 0;
  return items.flatMap((item, position) => {
    const ids = item.wire[TOKEN_KEYS.completion];
    const hasTokens = Array.isArray(ids) && !isEmptyArray(ids);
    if (!hasTokens && position < items.length - 1) return [];
    const own = items.slice(start, position + 1).map(({ wire }) => wire);
    const messages = readResponseItems(own, start ? `${path}[${start}:]` : path);
    start = position + 1;
    return messages.map((message) => ({
      message,
      tokens: hasTokens && message === messages.at(-1) ? item : undefined,
    }));
  });
}

/** An agent whose history can change writes it whole after each step. */
function readOutput({ wire, pathOf, problems }: Fields): Entry[] {
  const read = (value: unknown, path: string) => readItems(value, path, problems);
  if (!Array.isArray(dig(wire.output, 0))) return read(wire.output, pathOf('output'));
  return listOf(read)(wire.output, pathOf('output')).flatMap((state) => {
    const last = state.findLastIndex(({ message }) => message.role === 'assistant');
    const context = state.slice(0, last).map(({ message }) => message);
    return last < 0 ? [] : state.slice(last).map((entry, position) => (position ? entry : { ...entry, context }));
  });
}

function addReplies(builder: TraceBuilder, response: Fields, shared: ModelCall): void {
  const output = readOutput(response);
  const replies = output.filter(({ message }) => message.role === 'assistant');
  const cutBy = response.child('incomplete_details')?.text('reason');
  const ending = cutBy?.replace('max_output_tokens', 'length');
  // Over several calls, agents differ on whether this is the sum or the last.
  const usage = replies.length === 1 ? response.child('usage') : undefined;
  for (const entry of output) {
    const { message: reply, tokens, context } = entry;
    if (context) builder.resume(context);
    if (reply.role !== 'assistant') {
      builder.add(reply);
      continue;
    }
    const isLast = entry === replies.at(-1);
    const whole = response.wire.status === 'completed' ? 'stop' : undefined;
    const call = {
      ...shared,
      finishReason: (isLast ? ending : undefined) ?? (reply.toolCalls ? 'tool_calls' : whole),
      usage: usage && { promptTokens: usage.number('input_tokens'), completionTokens: usage.number('output_tokens') },
    };
    builder.answer({ reply, call, ...(tokens && readCallTokens(tokens, TOKEN_KEYS)) });
  }
}

function errorOf(fields: Fields): TraceError | undefined {
  const error = dig(fields.wire, 'response', 'error');
  const type = fields.text('_ng_failure_class') ?? (error ? (asString(dig(error, 'code')) ?? 'Error') : undefined);
  return type ? { type, message: asString(dig(error, 'message') ?? fields.wire.error) ?? '' } : undefined;
}

/** A whole rollout, written as one Responses request and one response. */
export const nemoGym: Importer = {
  id: 'nemo-gym',
  recognises: (record) =>
    (isObject(dig(record, 'responses_create_params')) && hasKeys(record, 'response')) ||
    hasKeys(record, '_ng_failure_class'),
  read(record, fallbackId) {
    const fields = new Fields(record, '', new Problems());
    const written = Object.entries(fields.child('responses_create_params')?.wire ?? {});
    const request = Object.fromEntries(written.filter(([, value]) => value !== null));
    const { messages, tools } = responses.readRequest(request);
    const response = fields.child('response');
    const builder = new TraceBuilder(tools);
    builder.resume(messages);
    if (response)
      addReplies(builder, response, { model: response.text('model'), sampling: responses.readSampling(request) });
    const env = fields.child('agent_ref')?.label('name');
    const trace = builder.build(fallbackId);
    const task = taskOfTrace(trace);
    const error = errorOf(fields);
    return only({
      ...trace,
      // The index starts again in each file, and two tasks may differ only in what the model does not see.
      episode: episodeOf({ env, task, group: groupOf(env, fields.label('_ng_task_index'), task) || undefined }),
      // NeMo Gym leaves the attempts that it files as failures out of its means.
      rewards: rewardsOf(fields.wire._ng_failure_class ? undefined : fields.number('reward')),
      metrics: numbersIn(record, NOT_METRICS),
      ok: !error,
      errors: error ? [error] : [],
      problems: fields.problems.found,
    });
  },
};
