import { chat, completions, messages, protocolOf } from '../protocols';
import { readChatMessage, readTool } from '../protocols/chat/message';
import { decode, decodeTokenIds, jsonObject } from '../support/decode';
import { asArray, asNumber, asObject, asString, dig, tryParseJson } from '../support/json';
import { ShapeError } from '../support/shape-error';
import { emptyTrace, type Trace } from '../trace/trace';
import { type LoggedCall, loggedTrace } from './api-logs/logged-call';
import type { ImportedRecord, Importer } from './importer';
import type { RunLayout } from './layouts';
import { readCallTokens } from './shared/call-tokens';
import { episodeOf, splitOf, taskOfPrompt } from './shared/episode';
import { epochSeconds, Fields, hasKeys, labelOf, listOf, numbersIn, only, rewardsOf } from './shared/fields';
import { Problems } from './shared/problems';
import { readDescribedTokens, TraceBuilder } from './shared/trace-builder';

const STEP_FILE = /(?:^|\/)trajectories\/([^/]+)\/(\d+)\.parquet$/;

export const artLayout: RunLayout = {
  rollouts: STEP_FILE,
  root: /trajectories\/[^/]+\/\d+\.parquet$/,
  describe(path) {
    const [, split, step] = STEP_FILE.exec(path) ?? [];
    return step ? { step: Number(step), split: splitOf(split) } : {};
  },
};

const EXCHANGES = { chat_completions: chat, completions, responses: protocolOf('responses'), messages };

/** A row of ART's Parquet log. Version 1 has only the columns that version 2 keeps beside `trajectory_json`. */
export const artTrajectory: Importer = {
  id: 'art',
  recognises: (record) =>
    hasKeys(record, 'group_index', 'trajectory_json') || hasKeys(record, 'group_index', 'messages', 'metrics', 'logs'),
  read(record, fallbackId) {
    const row = new Fields(record, '', new Problems());
    const group = row.label('group_index');
    const isVersion2 = hasKeys(record, 'trajectory_json');
    if (row.wire[isVersion2 ? 'trajectory_json' : 'messages'] === null) return emptyGroup(row, fallbackId);
    const fields = isVersion2
      ? new Fields(parsed(row.wire.trajectory_json, 'trajectory_json'), 'trajectory_json', row.problems)
      : new Fields(fromVersion1(row), '', row.problems);
    const calls = loggedCalls(fields);
    const trace = calls.length ? loggedTrace(fallbackId, calls) : readHistories(fields, fallbackId);
    const firstReply = trace.nodes.findIndex(({ sampled }) => sampled);
    const prompt = trace.nodes.slice(0, firstReply < 0 ? undefined : firstReply).map(({ message }) => message);
    const scenario = labelOf(dig(fields.wire, 'metadata', 'scenario_id'));
    return only({
      ...trace,
      episode: episodeOf({ task: scenario ?? taskOfPrompt(prompt), group }),
      rewards: rewardsOf(row.number('reward')),
      metrics: numbersIn(fields.wire.metrics),
      problems: [...trace.problems, ...row.problems.found],
    });
  },
};

function parsed(text: unknown, path: string): unknown {
  if (typeof text !== 'string') return text;
  const value = tryParseJson(text);
  if (value === undefined) throw new ShapeError(path, 'is not valid JSON');
  return value;
}

/** A group in which every rollout raised. */
function emptyGroup(row: Fields, id: string): ImportedRecord {
  const errors = asArray(dig(parsed(row.wire.group_json, 'group_json'), 'exceptions')).map((raised) => ({
    type: asString(dig(raised, 'type')) ?? 'Error',
    message: asString(dig(raised, 'message')) ?? '',
    traceback: asString(dig(raised, 'traceback')),
  }));
  const episode = { group: row.label('group_index'), errors };
  return { traces: [], skipped: [], emptyEpisode: { ...emptyTrace(id), ok: false, episode } };
}

function fromVersion1({ wire }: Fields) {
  const items = asArray(wire.messages).map((flat) => {
    const message = { ...asObject(flat), tool_calls: parsed(dig(flat, 'tool_calls'), 'messages.tool_calls') };
    return dig(flat, 'trainable') ? { message, finish_reason: null } : message;
  });
  const columns = ['tools', 'metrics', 'metadata'].map((key) => [key, parsed(wire[key], key)]);
  return { messages_and_choices: items, ...Object.fromEntries(columns) };
}

/** Each protocol has a list of its own, so their times give the order. */
function loggedCalls(fields: Fields): LoggedCall[] {
  const calls = Object.entries(EXCHANGES).flatMap(([key, likely]) =>
    asArray(dig(fields.wire, 'exchanges', key)).map((exchange, position) => ({
      request: decode(jsonObject, dig(exchange, 'request'), fields.pathOf('exchanges', key, position, 'request')),
      response: dig(exchange, 'response'),
      likely,
      start: epochSeconds(dig(exchange, 'start_time')) ?? 0,
    })),
  );
  return calls.sort((a, b) => a.start - b.start);
}

/** ART trains on choices. An assistant message that is not one is context. */
function readHistories(trajectory: Fields, id: string): Trace {
  const child = (value: unknown, path: string) => new Fields(value, path, trajectory.problems);
  const builder = new TraceBuilder();
  for (const history of [trajectory, ...(trajectory.optional('additional_histories', listOf(child)) ?? [])]) {
    builder.restart();
    builder.resume([], asArray(history.wire.tools).map(readTool));
    const items = listOf(child)(history.wire.messages_and_choices ?? [], history.pathOf('messages_and_choices'));
    for (const item of items) {
      if (hasKeys(item.wire, 'finish_reason', 'message')) addChoice(builder, item);
      else builder.add(readChatMessage(item.wire, item.path));
    }
  }
  return builder.build(id);
}

function addChoice(builder: TraceBuilder, choice: Fields): void {
  const entries = dig(choice.wire, 'logprobs', 'content');
  const logprobs = entries && asArray(entries).map((entry) => asNumber(dig(entry, 'logprob')) ?? null);
  const keys = { prompt: 'prompt_token_ids', completion: 'token_ids', logprobs: 'logprobs' };
  const described = choice.problems.optional(entries, () =>
    readDescribedTokens(entries, choice.pathOf('logprobs', 'content')),
  );
  const { prompt, completion } = choice.wire.token_ids
    ? readCallTokens(new Fields({ ...choice.wire, logprobs }, choice.path, choice.problems), keys)
    : {
        prompt: choice.optional(keys.prompt, (ids, path) => ({ ids: decodeTokenIds(ids, path) })),
        completion: described,
      };
  builder.answer({
    reply: readChatMessage(choice.wire.message, choice.pathOf('message')),
    call: { finishReason: choice.text('finish_reason') },
    prompt: completion && prompt,
    completion: completion?.logprobs ? { ...described, ...completion } : completion,
  });
}
