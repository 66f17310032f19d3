import { readChatMessage } from '../../protocols/chat/message';
import { readResponseItems } from '../../protocols/responses/items';
import { decodeFlags, decodeNumbers, decodeTokenIds, joinPath } from '../../support/decode';
import { dig, isObject } from '../../support/json';
import type { Trace } from '../../trace/trace';
import type { Importer } from '../importer';
import { episodeOf, taskOfPrompt } from '../shared/episode';
import { Fields, hasKeys, listOf, ofLength, type Read, readEach, rewardsOf } from '../shared/fields';
import { columnOver, flatTrace, taskOfSequence } from '../shared/flat-sequence';
import { Problems } from '../shared/problems';
import { TraceBuilder } from '../shared/trace-builder';
import { readTensorRow } from './tensor';

function interactionsOf(record: unknown): [path: string, interaction: unknown][] {
  const wrapped = dig(record, 'interactions');
  const byId = wrapped ?? record;
  const base = wrapped ? 'interactions' : '';
  return Object.entries(isObject(byId) ? byId : {}).map(([key, interaction]) => [joinPath(base, key), interaction]);
}

/** The export has no parent links, so each interaction is a trace of its own. */
export const arealInteractions: Importer = {
  id: 'areal-interactions',
  recognises: (record) => interactionsOf(record).some(([, value]) => hasKeys(value, 'interaction_id')),
  read: (record, fallbackId) =>
    readEach(interactionsOf(record), ([path, interaction], position) => {
      const fields = new Fields(interaction, path, new Problems());
      const id = fields.label('interaction_id') ?? `${fallbackId}.${position}`;
      const tensors = fields.child('tensor_dict');
      const trace = tensors ? readTensors(id, tensors) : readMessages(id, fields);
      const reward = fields.number('reward') ?? tensors?.optional('rewards', readTensorRow)?.[0];
      return { ...trace, rewards: rewardsOf(reward), problems: fields.problems.found };
    }),
};

const unpacked =
  <T>(read: Read<T>): Read<T> =>
  (value, path) =>
    read(readTensorRow(value, path), path);

function readTensors(id: string, tensors: Fields): Trace {
  const ids = unpacked(decodeTokenIds)(tensors.wire.input_ids, tensors.pathOf('input_ids'));
  const mask = tensors.optional('loss_mask', unpacked(ofLength(decodeFlags, ids.length, 'token')));
  const logprobs = tensors.optional('logprobs', unpacked(columnOver(mask)));
  const versions = tensors.optional('versions', unpacked(ofLength(decodeNumbers, ids.length, 'token')));
  const sequence = { ids, mask, values: logprobs ? { logprobs } : {}, versions };
  return { ...flatTrace(id, sequence, tensors.problems), episode: episodeOf({ task: taskOfSequence(sequence) }) };
}

function readMessages(id: string, fields: Fields): Trace {
  // An agent may have used either the Chat or the Responses API.
  const read: Read<ReturnType<typeof readResponseItems>> = (value, path) =>
    Array.isArray(value) && value.some((item) => dig(item, 'type'))
      ? readResponseItems(value, path)
      : listOf(readChatMessage)(value, path);
  const prompt = read(fields.wire.messages, fields.pathOf('messages'));
  const builder = new TraceBuilder();
  builder.resume(prompt);
  builder.addTranscript(fields.optional('output_message_list', read) ?? []);
  return { ...builder.build(id), episode: episodeOf({ task: taskOfPrompt(prompt) }) };
}
