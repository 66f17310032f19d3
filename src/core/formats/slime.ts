import { readChatMessage } from '../protocols/chat/message';
import {
  decode,
  decodeFlags,
  decodeNumbers,
  decodeTokenIds,
  joinPath,
  ShapeError,
  wholeNumber,
} from '../support/decode';
import { asArray, asNumber, asString, dig, isObject } from '../support/json';
import { type Message, rawPrompt } from '../trace/message';
import { countFlags, countSampled, type TraceNode } from '../trace/node';
import type { Trace } from '../trace/trace';
import type { Importer } from './importer';
import { episodeOf, groupOf } from './shared/episode';
import { Fields, hasArrays, hasKeys, listOf, numbersIn, ofLength, only, readEach, rewardsOf } from './shared/fields';
import { type FlatSequence, fitMessages, flatTrace, taskOfSequence } from './shared/flat-sequence';
import { Problems } from './shared/problems';

const isSample = (record: unknown) => hasArrays(record, 'tokens') && hasKeys(record, 'response_length');

/** A slime sample converted from its pickle to JSON, or the whole `{rollout_id, samples}`. */
export const slimeSamples: Importer = {
  id: 'slime',
  recognises: (record) => isSample(record) || isSample(dig(record, 'samples', 0)),
  read(record, fallbackId) {
    const step = asNumber(dig(record, 'rollout_id'));
    if (isSample(record)) return only(readSample(record, '', fallbackId, step));
    return readEach(asArray(dig(record, 'samples')), (sample, position) =>
      readSample(sample, joinPath('samples', position), `${fallbackId}.${position}`, step),
    );
  },
};

const FINISH_REASONS = new Map([
  ['completed', 'stop'],
  ['truncated', 'length'],
]);

function readSample(sample: unknown, path: string, id: string, step: number | undefined): Trace {
  const fields = new Fields(sample, path, new Problems());
  const sequence = readSequence(fields);
  // An enum converted with str() reads "Status.COMPLETED".
  const status = fields.text('status')?.toLowerCase().replace('status.', '');
  const call = { finishReason: FINISH_REASONS.get(status ?? '') };
  const group = fields.label('group_index');
  const { reward } = fields.wire;
  const trace = flatTrace(id, { ...sequence, messages: readMessages(fields, sequence), call }, fields.problems);
  return {
    ...trace,
    nodes: withVersions(
      trace.nodes,
      asArray(fields.wire.weight_versions).flatMap((each) => asString(each) ?? []),
    ),
    episode: episodeOf({ step, task: taskOfSequence(sequence), group: group && groupOf(step, group) }),
    // Which entry of a map is trained on is a launch flag, so only the usual names count as the reward.
    rewards: rewardsOf(isObject(reward) ? asNumber(reward.reward ?? reward.score) : fields.number('reward')),
    metrics: numbersIn(reward),
    ok: status !== 'aborted' && status !== 'failed',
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

/** The mask and logprobs cover only the response, which is the end of `tokens`. */
function readSequence(fields: Fields): FlatSequence {
  const ids = decodeTokenIds(fields.wire.tokens, fields.pathOf('tokens'));
  const length = fields.optional('response_length', (value, path) => {
    const given = decode(wholeNumber, value, path);
    if (given > ids.length) throw ShapeError.expected(path, `at most ${ids.length}`, value);
    return given;
  });
  if (length === undefined) return { ids, values: {} };

  // With no mask, slime trains on the whole response.
  const responseMask =
    fields.wire.loss_mask == null
      ? new Uint8Array(length).fill(1)
      : fields.optional('loss_mask', ofLength(decodeFlags, length, 'response token'));
  if (!responseMask) return { ids, values: {} };
  const mask = new Uint8Array(ids.length);
  mask.set(responseMask, ids.length - length);

  const responseLogprobs = fields.optional('rollout_log_probs', ofLength(decodeNumbers, length, 'response token'));
  if (!responseLogprobs) return { ids, mask, values: {} };
  const logprobs = new Float64Array(ids.length).fill(Number.NaN);
  logprobs.set(responseLogprobs, ids.length - length);
  return { ids, mask, values: { logprobs } };
}

function readMessages(fields: Fields, sequence: FlatSequence): Message[] | undefined {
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
