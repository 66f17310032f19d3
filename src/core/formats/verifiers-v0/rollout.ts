import { readTool } from '../../protocols/chat/message';
import { asArray, asString, dig, isObject, type JsonObject, tryParseJson } from '../../support/json';
import type { ModelCall, TraceError } from '../../trace/trace';
import { arealDump } from '../areal/dump';
import type { Importer } from '../importer';
import { minimal } from '../minimal';
import { episodeOf, groupOf, taskOfPrompt } from '../shared/episode';
import { Fields, hasKeys, labelOf, listOf, numbersIn, only, rewardsOf } from '../shared/fields';
import { Problems } from '../shared/problems';
import { TraceBuilder } from '../shared/trace-builder';
import { readCompletion, readPrompt } from './messages';
import { addStep } from './trajectory';

/** Old files keep each metric only as a top-level number, among these. */
const NOT_METRICS = ['id', 'example_id', 'reward', 'advantage', 'answer', 'step', 'is_completed', 'is_truncated'];

const STOP_CONDITIONS = new Map([
  ['max_turns_reached', 'max_turns'],
  ['prompt_too_long', 'context_length'],
]);

export const verifiersV0: Importer = {
  id: 'verifiers-v0',
  recognises: (record) =>
    hasKeys(record, 'prompt', 'completion') &&
    (hasKeys(record, 'reward') || hasKeys(record, 'example_id')) &&
    !arealDump.recognises(record) &&
    !minimal.recognises(record),
  read(record, fallbackId, related) {
    const row = new Fields(record, '', new Problems());
    const metadata = related.find((other) => hasKeys(other, 'model') && !hasKeys(other, 'prompt'));
    const model = asString(dig(metadata, 'model')) ?? row.text('model');
    const sampling = readSampling(row.wire.sampling_args ?? dig(metadata, 'sampling_args'));
    const prompt = readPrompt(row.wire.prompt, 'prompt');
    const completion = readCompletion(row.wire.completion, 'completion');

    const tools = asArray(row.wire.tool_defs ?? row.wire.oai_tools ?? dig(record, 'info', 'oai_tools'));
    const newBuilder = () =>
      new TraceBuilder(tools.map((tool) => readTool(typeof tool === 'string' ? tryParseJson(tool) : tool)));
    let builder = replayTrajectory(row, newBuilder(), { model, sampling });
    if (builder) builder.addEnding([...prompt, ...completion]);
    else {
      builder = newBuilder();
      builder.resume(prompt);
      builder.addTranscript(completion, { model, sampling });
    }

    const rowEnv = row.label('env_name') ?? (row.wire.task === 'default' ? undefined : asString(row.wire.task));
    const env = labelOf(dig(metadata, 'env_id') ?? dig(metadata, 'env')) ?? rowEnv;
    // In the oldest files `id` is the example's too, so a row has no id of its own.
    const example = row.label('example_id') ?? row.label('id');
    const task = example ? `task ${example}` : taskOfPrompt(prompt);
    const step = row.number('step');
    const errors = readError(row.wire.error);
    const stop = row.text('stop_condition');
    // Without a trajectory, this flag is the only record of a reply that ran out of tokens.
    if (row.wire.is_truncated === true && stop !== 'prompt_too_long') builder.setLastFinishReason('length');
    const built = builder.build(fallbackId);
    return only({
      ...built,
      episode: episodeOf({ env, step, task, group: task && groupOf(env, model, step, task) }),
      model: model ?? built.model,
      rewards: rewardsOf(row.number('reward')),
      advantage: row.number('advantage'),
      metrics: { ...numbersIn(record, NOT_METRICS), ...numbersIn(row.wire.metrics) },
      ok: !errors.length,
      stopCondition: STOP_CONDITIONS.get(stop ?? '') ?? stop,
      errors,
      problems: row.problems.found,
    });
  },
};

/** Gives nothing if there is no trajectory, or one with a step that cannot be read: the transcript is then shown. */
function replayTrajectory(row: Fields, builder: TraceBuilder, settings: ModelCall): TraceBuilder | undefined {
  const steps = row.optional(
    'trajectory',
    listOf((step, path) => addStep(builder, new Fields(step, path, row.problems), settings)),
  );
  return steps?.length ? builder : undefined;
}

/** The OpenAI client sends `extra_body` as top-level fields, and a null is a field left unset. */
function readSampling(value: unknown): JsonObject | undefined {
  if (!isObject(value)) return undefined;
  const { extra_body: extra, ...named } = value;
  const entries = Object.entries({ ...named, ...(isObject(extra) ? extra : {}) });
  return Object.fromEntries(entries.filter(([, item]) => item !== null));
}

function readError(error: unknown): TraceError[] {
  if (!error) return [];
  const message = asString(error) ?? asString(dig(error, 'error_chain_repr') ?? dig(error, 'message'));
  return [{ type: asString(dig(error, 'error') ?? dig(error, 'type')) ?? 'Error', message: message ?? '' }];
}
