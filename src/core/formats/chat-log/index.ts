import { chat, protocolOf, recogniseProtocol } from '../../protocols';
import type { Conversation } from '../../protocols/protocol';
import { joinPath } from '../../support/decode';
import { asArray, asNumber, asObject, asString, dig, isObject, type JsonObject } from '../../support/json';
import { ShapeError } from '../../support/shape-error';
import { bareResponse, readRows } from '../api-logs/plain';
import type { Importer } from '../importer';
import { episodeOf, groupOf, splitOf, taskOfPrompt } from '../shared/episode';
import { Fields, hasArrays, numbersIn, only, rewardsOf } from '../shared/fields';
import { Problems } from '../shared/problems';
import { TraceBuilder } from '../shared/trace-builder';
import { areMessageKeys, inChatWords, isMessage, roleOf, unquoted } from './spellings';

/** Of each list, the first key that a record has counts. */
const REWARD_KEYS = ['reward', 'total_reward', 'final_reward', 'score'];
const TASK_KEYS = ['task_id', 'instance_id', 'problem_id', 'example_id', 'task_name', 'task'];
const GROUP_KEYS = ['group', 'group_id', 'group_index'];

/** The related record by which `--messages-key` reaches this importer, wherever a record is parsed. */
export const messagesChoice = (key: string) => ({ tokenloupe_messages: key });

type Listed = [key: string, messages: unknown[]];

const isReply = (message: unknown) => roleOf(message) === 'assistant' && isMessage(message);

/** The lists that hold a reply. One without is a prompt, as in a data set. */
const listsAt = (holder: unknown, path: string): Listed[] =>
  Object.entries(asObject(holder) ?? {}).flatMap(([key, value]): Listed[] => {
    const list = asArray(unquoted(value));
    return list.some(isReply) ? [[joinPath(path, key), list]] : [];
  });

const nestedLists = (record: unknown) =>
  Object.entries(asObject(record) ?? {}).flatMap(([key, value]) => listsAt(value, key));

function candidatesIn(record: unknown): Listed[] {
  const own = listsAt(record, '').filter(([key]) => key !== 'messages' || !hasArrays(record, key));
  if (hasArrays(record, 'messages')) own.unshift(['messages', asArray(dig(record, 'messages'))]);
  const found = own.length ? own : nestedLists(record);
  // A prompt may have replies as examples.
  return found.length > 1 ? found.filter(([key]) => key !== 'prompt') : found;
}

const opens = (whole: unknown[], start: unknown[]) =>
  JSON.stringify(whole.slice(0, start.length)) === JSON.stringify(start);

const named = (lists: Listed[]) => lists.map(([key]) => `"${key}"`).join(' and ');

function chooseList({ wire, problems }: Fields, chosen: string | undefined): Listed {
  const found = candidatesIn(wire);
  if (chosen !== undefined) {
    const list = unquoted(dig(wire, chosen) ?? dig(wire, ...chosen.split('.')));
    if (Array.isArray(list)) return [chosen, list];
    throw new ShapeError(
      '',
      `has no messages under "${chosen}", which --messages-key names, but under ${named(found)}`,
    );
  }
  // A copy of another list, or of its start, is no second reading.
  const longest = found.reduce((best, other) =>
    best[0] !== 'messages' && other[1].length > best[1].length ? other : best,
  );
  const readings = found.filter((other) => other === longest || !opens(longest[1], other[1]));
  if (readings.length === 1) return longest;
  const advice = `has messages under ${named(readings)}; choose with tokenloupe FILE --messages-key KEY`;
  if (longest[0] !== 'messages') throw new ShapeError('', advice);
  problems.add('', `The record ${advice}. Those under "messages" are shown.`);
  return longest;
}

/** A list that opens with a reply goes on from the record's `prompt`, as in preference data. */
function promptBefore(list: unknown[], { prompt }: JsonObject): unknown[] {
  if (!isReply(list[0])) return [];
  return typeof prompt === 'string' ? [{ role: 'prompt', content: prompt }] : asArray(prompt).filter(isMessage);
}

function readConversation({ wire, problems }: Fields, [key, list]: Listed): Conversation {
  const tools = unquoted(wire.tools);
  if (list.some((item) => /^(function_call|reasoning)$/.test(String(dig(item, 'type'))) && !roleOf(item)))
    return protocolOf('responses').readRequest({ input: list, tools });
  const before = promptBefore(list, wire).map((item, at) => inChatWords(item, joinPath('prompt', at), problems));
  const messages = [...before, ...list.map((item, at) => inChatWords(item, joinPath(key, at), problems))];
  const { system } = wire;
  const callsAsChat = messages.some((item) => asArray(dig(item, 'tool_calls')).length || roleOf(item) === 'tool');
  const protocol = callsAsChat ? chat : recogniseProtocol({ messages, system: Array.isArray(system) && system });
  try {
    const read = protocol.readRequest({ messages, tools, system });
    if (protocol === chat && asString(system)) read.messages.unshift({ role: 'system', content: String(system) });
    return read;
  } catch (error) {
    if (!(error instanceof ShapeError)) throw error;
    const place = (_: string, position: string) =>
      Number(position) < before.length ? `prompt[${position}]` : `${key}[${Number(position) - before.length}]`;
    throw new ShapeError(error.path.replace(/^messages\[(\d+)\]/, place), error.problem);
  }
}

/** Messages, alone or under any key. Each assistant message counts as a turn. Many formats hold some, so it is tried late. */
export const conversation: Importer = {
  id: 'conversation',
  recognises: (record) => (Array.isArray(record) ? isMessage(record[0]) : candidatesIn(record).length > 0),
  opensArray: areMessageKeys,
  read(record, fallbackId, related) {
    const fields = new Fields(isObject(record) ? record : { messages: record }, '', new Problems());
    const { wire } = fields;
    const id = fields.label('id') ?? fallbackId;
    if (hasArrays(wire, 'messages') && bareResponse.recognises(wire.response)) return readRows(record, id, related);
    const chosen = related.map((other) => asString(dig(other, 'tokenloupe_messages'))).find(Boolean);
    const { messages, tools } = readConversation(fields, chooseList(fields, isObject(record) ? chosen : undefined));
    if (typeof wire.response === 'string' && messages.at(-1)?.role !== 'assistant')
      messages.push({ role: 'assistant', content: wire.response });
    const model = asString(wire.model);
    const builder = new TraceBuilder(tools);
    builder.addTranscript(messages, { model });
    const firstReply = messages.findIndex(({ role }) => role === 'assistant');
    const label = (keys: string[]) => keys.map(fields.label).find(Boolean);
    const step = asNumber(wire.step);
    const group = label(GROUP_KEYS);
    return only({
      ...builder.build(id),
      model,
      episode: episodeOf({
        step,
        task: label(TASK_KEYS) ?? taskOfPrompt(firstReply < 0 ? messages : messages.slice(0, firstReply)),
        group: group && groupOf(step, group),
        split: splitOf(asString(wire.split)),
      }),
      rewards: rewardsOf(fields.number(REWARD_KEYS.find((key) => Object.hasOwn(wire, key)) ?? 'reward')),
      advantage: asNumber(wire.advantage),
      metrics: numbersIn(wire.metrics),
      problems: fields.problems.found,
    });
  },
};
