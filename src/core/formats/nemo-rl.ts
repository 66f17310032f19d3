import { readChatMessage } from '../protocols/chat/message';
import { columnOf, firstItems, isDeferred } from '../support/column';
import { decode, wholeNumber } from '../support/decode';
import { asArray, asNumber, asObject, dig, isObject } from '../support/json';
import { ShapeError } from '../support/shape-error';
import { count } from '../support/words';
import { type Message, rawPrompt } from '../trace/message';
import type { Trace } from '../trace/trace';
import type { Importer } from './importer';
import type { RunLayout } from './layouts';
import { episodeOf, taskOfTrace } from './shared/episode';
import { Fields, listOf, only, readText, rewardsOf } from './shared/fields';
import { countSampledRuns, flatTrace, readColumns, taskOfSequence } from './shared/flat-sequence';
import { Problems } from './shared/problems';
import { TraceBuilder } from './shared/trace-builder';

const DUMP = /(?:^|\/)(?:train|val)_data_step(\d+)\.jsonl$/;

export const nemoRlLayout: RunLayout = {
  rollouts: DUMP,
  describe: (path) => (DUMP.test(path) ? { step: Number(DUMP.exec(path)?.[1]) } : {}),
};

const ROW_NEEDS = ['token_ids', 'token_loss_mask'];
const PADDED = [...ROW_NEEDS, 'generation_logprobs', 'prev_logprobs', 'advantages'];

/** Each row is written as a batch of one, and padded to the length of the batch that it came from. */
function unbatched(record: unknown): Fields {
  const entries = Object.entries(asObject(record) ?? {}).map(([key, value]) => [key, dig(value, 0)]);
  const fields = new Fields(Object.fromEntries(entries), '', new Problems());
  const { wire } = fields;
  if (!Array.isArray(wire.token_ids)) return fields;
  const length = decode(wholeNumber, wire.input_lengths, 'input_lengths');
  const padded = wire.token_ids.length;
  if (length > padded) throw new ShapeError('input_lengths', `is ${length}, for ${count(padded, 'token')}`);
  for (const key of PADDED) {
    const values = wire[key];
    if (!ROW_NEEDS.includes(key) && isDeferred(values)) wire[key] = undefined;
    else if (length < padded && Array.isArray(values) && values.length === padded)
      wire[key] = firstItems(values, length);
  }
  return fields;
}

/** The texts have no roles. The environment answers every reply, so they alternate from the end, after the prompt. */
function withRoles(texts: string[], replies: number): Message[] | undefined {
  const promptEnd = texts.length - 2 * replies;
  if (promptEnd < 1 || !texts.some(Boolean)) return undefined;
  const turns = texts
    .slice(promptEnd)
    .map((content, position) => (position % 2 ? rawPrompt(content) : { role: 'assistant', content }));
  return [rawPrompt(texts.slice(0, promptEnd).join('')), ...turns];
}

function readTraining(fields: Fields, id: string): Trace {
  const { wire, problems } = fields;
  // With `force_on_policy_ratio` the trainer skips this forward pass, and writes zeros.
  const trainers = columnOf(wire.prev_logprobs)?.numbers() ?? asArray(wire.prev_logprobs);
  if (trainers.every((value) => value === 0)) wire.prev_logprobs = undefined;
  const sequence = readColumns(fields, {
    ids: 'token_ids',
    mask: 'token_loss_mask',
    logprobs: 'generation_logprobs',
    trainerLogprobs: 'prev_logprobs',
    advantages: 'advantages',
  });
  const texts = Array.isArray(wire.content) ? fields.optional('content', listOf(readText)) : undefined;
  const messages = withRoles(texts ?? [], countSampledRuns(sequence));
  const trace = flatTrace(id, { ...sequence, messages }, problems);
  const weight = fields.number('sample_loss_mask');
  return {
    ...trace,
    episode: { ...trace.episode, task: messages ? taskOfTrace(trace) : taskOfSequence(sequence) },
    trainable: weight !== 0,
    metrics: weight === undefined ? {} : { sample_loss_mask: weight },
  };
}

/** Validation rows have messages. Distillation writes only texts, and so does not say which are replies. */
function readMessages(fields: Fields, id: string): Trace {
  const builder = new TraceBuilder();
  const readMessage = (value: unknown, path: string) =>
    typeof value === 'string' ? rawPrompt(value) : readChatMessage(value, path);
  builder.addTranscript(listOf(readMessage)(fields.wire.content, 'content'));
  const trace = builder.build(id);
  return { ...trace, episode: { ...trace.episode, task: trace.calls.length ? taskOfTrace(trace) : undefined } };
}

export const nemoRl: Importer = {
  id: 'nemo-rl',
  recognises: (record) =>
    asNumber(dig(record, 'idx')) !== undefined &&
    ['content', 'token_loss_mask'].some((key) => Array.isArray(dig(record, key, 0))),
  read(record, fallbackId) {
    const fields = unbatched(record);
    const trace = (fields.wire.token_ids ? readTraining : readMessages)(fields, fallbackId);
    return only({
      ...trace,
      episode: episodeOf({
        env: fields.child('agent_ref')?.label('name'),
        task: trace.episode.task,
        split: isObject(dig(fields.wire.content, 0)) ? 'eval' : 'train',
      }),
      // With dynamic sampling, `rewards` is the batch before filtering, so its entries belong to other rows.
      rewards: rewardsOf(fields.number('filtered_rewards') ?? fields.number('rewards')),
      problems: fields.problems.found,
    });
  },
};
