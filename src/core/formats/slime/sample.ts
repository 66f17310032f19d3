import { readChatMessage } from '../../protocols/chat/message';
import { concatBytes, sameItems } from '../../support/bytes';
import { columnOf } from '../../support/column';
import { decode, decodeFlags, decodeNumbers, wholeNumber } from '../../support/decode';
import { asArray, asNumber, asString, dig, isObject } from '../../support/json';
import { ShapeError } from '../../support/shape-error';
import { type Message, messageText, rawPrompt } from '../../trace/message';
import { countFlags, countSampled, type TraceNode, VALUE_COLUMNS } from '../../trace/node';
import type { Trace } from '../../trace/trace';
import { episodeOf, groupOf, taskOfTrace } from '../shared/episode';
import { Fields, hasArrays, hasKeys, listOf, numbersIn, ofLength, rewardsOf } from '../shared/fields';
import { type FlatSequence, fitMessages, flatTrace, readIdsAndMask, taskOfSequence } from '../shared/flat-sequence';
import { Problems } from '../shared/problems';
import { TraceBuilder } from '../shared/trace-builder';

/** From `train_data`, where the names are plural because they were those of columns. */
export const isTrainerRow = (record: unknown) =>
  hasArrays(record, 'tokens') && typeof dig(record, 'response_lengths') === 'number';

/** From Miles' `trajectory`. */
export const isConversation = (record: unknown) =>
  hasArrays(record, 'messages') && hasKeys(record, 'sample_index', 'group_index', 'status');

const COLUMN_KEYS = {
  logprobs: 'rollout_log_probs',
  trainerLogprobs: 'log_probs',
  referenceLogprobs: 'ref_log_probs',
  entropies: 'entropy',
  advantages: 'advantages',
} as const;

const FINISH_REASONS = new Map([
  ['completed', 'stop'],
  ['truncated', 'length'],
]);

/** Written as its value, as "Status.COMPLETED" by str(), or as the enum itself. */
function statusOf({ wire, text }: Fields): string | undefined {
  if (isTrainerRow(wire)) return wire.truncated ? 'truncated' : undefined;
  return (asString(dig(wire.status, '$args', 0)) ?? text('status'))?.split('.').at(-1)?.toLowerCase();
}

/** A trainer's row has its reward in the header, among those of the whole batch. Its own `rewards` is normalised. */
function rewardOf({ wire, number }: Fields, header: unknown): number | undefined {
  if (isTrainerRow(wire)) return asNumber(dig(header, 'raw_reward', asNumber(wire.rollout_position) ?? -1));
  // Which entry of a map is trained on is a launch flag, so only the usual names count as the reward.
  return isObject(wire.reward) ? asNumber(wire.reward.reward ?? wire.reward.score) : number('reward');
}

/** Samples can share an index, so a conversation must also end in this sample's reply. */
function conversationFor({ wire }: Fields, related: unknown[]): unknown {
  const [row, ...others] = related.filter(isConversation);
  const reply = asArray(dig(row, 'messages')).findLast((message) => dig(message, 'role') === 'assistant');
  const response = asString(wire.response);
  const fits = !response || response.includes(asString(dig(reply, 'content'))?.trim() ?? '');
  return !others.length && fits ? row : undefined;
}

function readTranscript(fields: Fields, id: string): Trace {
  const messages = listOf(readChatMessage)(fields.wire.messages, fields.pathOf('messages'));
  const builder = new TraceBuilder([]);
  builder.addTranscript(messages, {});
  return { ...builder.build(id), problems: fields.problems.found };
}

function readTokens(
  fields: Fields,
  id: string,
  finishReason: string | undefined,
  conversation: unknown,
  related: unknown[],
): Trace {
  const sequence = readSequence(fields, related);
  const messages = readMessages(fields, sequence, dig(conversation, 'messages'));
  const trace = flatTrace(id, { ...sequence, messages, call: { finishReason } }, fields.problems);
  const versions = asArray(fields.wire.weight_versions).flatMap((each) => asString(each) ?? []);
  return {
    ...trace,
    nodes: withVersions(trace.nodes, versions),
    episode: episodeOf({ task: taskOfSequence(sequence) }),
  };
}

/** `header` is the rest of its dump, and `related` are its rows in the other files of its step. */
export function readSample(sample: unknown, path: string, id: string, header: unknown, related: unknown[]): Trace {
  const fields = new Fields(sample, path, new Problems());
  const conversation = conversationFor(fields, related);
  const labels = conversation && !hasKeys(sample, 'status') ? new Fields(conversation, '', fields.problems) : fields;
  const status = statusOf(labels);
  const reward = rewardOf(labels, header);
  const trace = isConversation(sample)
    ? readTranscript(fields, id)
    : readTokens(fields, id, FINISH_REASONS.get(status ?? ''), conversation, related);
  const step = asNumber(dig(header, 'rollout_id'));
  const hasText = trace.nodes.some(({ sampled, message }) => !sampled && messageText(message));
  const task = (hasText && taskOfTrace(trace)) || trace.episode.task;
  const group = labels.label('group_index');
  return {
    ...trace,
    episode: episodeOf({ step, task, group: group && groupOf(step, group) }),
    rewards: rewardsOf(reward),
    metrics: numbersIn(labels.wire.reward),
    ok: status !== 'aborted' && status !== 'failed',
    isRemoved: fields.wire.remove_sample === true,
    info: fields.wire.label == null ? undefined : { label: fields.wire.label },
    stopCondition: status,
  };
}

/** slime notes one version for each call. Unless each call made one reply, it is not known which tokens have which. */
function withVersions(nodes: Trace['nodes'], versions: string[]): readonly TraceNode[] {
  if (!versions.length) return nodes;
  const replies = nodes.filter((node) => countSampled(node) > 0);
  const anyOfThem = [...new Set(versions)].join(' or ');
  return nodes.map((node) => {
    if (!countSampled(node)) return node;
    const own = versions.length === replies.length ? versions[replies.indexOf(node)] : undefined;
    return { ...node, weightVersions: [{ version: own ?? anyOfThem, start: 0, end: countSampled(node) }] };
  });
}

/** The mask and the columns cover only the response, which is the end of `tokens`. */
function readSequence(fields: Fields, related: unknown[]): FlatSequence {
  const [lengthKey, maskKey] = isTrainerRow(fields.wire)
    ? ['response_lengths', 'loss_masks']
    : ['response_length', 'loss_mask'];
  const sequence = readIdsAndMask(fields, 'tokens', (tokens) => {
    const length = fields.optional(lengthKey, (value, path) => {
      const given = decode(wholeNumber, value, path);
      if (given > tokens) throw ShapeError.expected(path, `at most ${tokens}`, value);
      return given;
    });
    if (length === undefined) return undefined;
    // With no mask, slime trains on the whole response.
    if (fields.wire[maskKey] == null) return new Uint8Array(tokens).fill(1, tokens - length);
    const responseMask = fields.optional(maskKey, ofLength(decodeFlags, length, 'response token'));
    return responseMask && concatBytes([new Uint8Array(tokens - length), responseMask]);
  });
  const { ids, mask, isOutline } = sequence;
  if (!mask || isOutline) return sequence;
  const length = Number(fields.wire[lengthKey]);

  // Miles writes a row for each rank. With context parallelism each holds only a part of a column.
  const trainerRows = related.filter(
    (row) =>
      isTrainerRow(row) && sameItems(columnOf(dig(row, 'tokens'))?.integers() ?? (dig(row, 'tokens') as number[]), ids),
  );
  const values: FlatSequence['values'] = {};
  for (const column of VALUE_COLUMNS) {
    const key = COLUMN_KEYS[column];
    const row = fields.wire[key] == null && trainerRows.find((each) => asArray(dig(each, key)).length === length);
    const source = row ? new Fields(row, 'train_data', fields.problems) : fields;
    const numbers = source.optional(key, ofLength(decodeNumbers, length, 'response token'));
    if (!numbers) continue;
    values[column] = new Float64Array(ids.length).fill(Number.NaN);
    values[column].set(numbers, ids.length - length);
  }
  return { ids, mask, values };
}

function readMessages(fields: Fields, sequence: FlatSequence, conversation: unknown): Message[] | undefined {
  const whole = fields.problems.optional(conversation, (value) =>
    fitMessages(listOf(readChatMessage)(value, 'trajectory.messages'), sequence, 'trajectory.messages'),
  );
  if (whole) return whole;
  const response = fields.text('response');
  // `response` also spells any tool output, so it is a reply's text only where all of it was sampled.
  const isOneReply = countFlags(sequence.mask) === fields.wire.response_length;
  const reply = isOneReply && response ? [{ role: 'assistant', content: response }] : [];
  const withPrompt = fields.optional('prompt', (value, path) => {
    const prompt = typeof value === 'string' ? [rawPrompt(value)] : listOf(readChatMessage)(value, path);
    return fitMessages([...prompt, ...reply], sequence, path);
  });
  return withPrompt ?? reply;
}
