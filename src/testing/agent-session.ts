// A scripted agent on a scripted server with Qwen's template, and the recording that the proxy makes of them.

import { completePrompt } from '../core/engines/capture';
import { protocolOf } from '../core/protocols';
import { ExchangeReader } from '../core/protocols/exchange';
import { turnsOf } from '../core/protocols/turns';
import { RecordedTrace } from '../core/recordings/recorded-trace';
import { fromUtf8, toUtf8 } from '../core/support/bytes';
import { chunk, sse } from './captures';
import { qwen3 } from './fixtures';
import { random } from './generate';

const START = 151644;
const END = 151645;
const NEWLINE = 198;
const ROLES = { system: 8948, user: 872, assistant: 77091 };
const MODEL = 'Qwen/Qwen3-8B';

export const opening = (role) => [START, ROLES[role], NEWLINE];
export const rendered = ({ role, ids }) => [...opening(role), ...ids, END, NEWLINE];
const promptOf = (history) => [].concat(...history.map(rendered), opening('assistant'));
const wireOf = (history) => history.map(({ role, content }) => ({ role, content }));
const textOf = (ids) => fromUtf8(qwen3().decode(Int32Array.from(ids)));

/** Gives a function that makes up a message of so many tokens. */
export function messageMaker(next) {
  const words = Array.from({ length: 20_000 }, (_, id) => id).filter((id) => /^ [a-z]{3,}$/.test(textOf([id])));
  return (role, length) => {
    const ids = Array.from({ length }, () => words[Math.floor(next() * words.length)]);
    return { role, ids, content: textOf(ids), logprobs: [...ids, END].map(() => Math.fround(-next() * 3)) };
  };
}

const entriesOf = ({ ids, logprobs }) =>
  [...ids, END].map((id, offset) => ({ token: textOf([id]), logprob: logprobs[offset], top_logprobs: [] }));

function chatBody(replies, withIds, top = {}, perChoice = {}) {
  const choices = replies.map((reply, index) => ({
    index,
    message: { role: 'assistant', content: reply.content },
    finish_reason: 'stop',
    ...(withIds && { token_ids: [...reply.ids, END], logprobs: { content: entriesOf(reply) } }),
    ...perChoice,
  }));
  return JSON.stringify({ id: 'chatcmpl-1', object: 'chat.completion', model: MODEL, choices, ...top });
}

function metadataOf(history) {
  let end = 0;
  const spans = history.map(({ ids }) => {
    end += ids.length + 5;
    return [end - ids.length - 5, end];
  });
  const flags = history.flatMap(({ ids }) => [false, false, false, ...ids.map(() => true), false, false]);
  return { message_spans: spans, is_content: [...flags, false, false, false] };
}

const chat = (history, response, fields = {}) => ({
  dialect: 'chat',
  request: { model: MODEL, messages: wireOf(history), ...fields },
  response,
});

const responsesBody = ({ content }) =>
  JSON.stringify({
    id: 'resp_1',
    object: 'response',
    status: 'completed',
    output: [{ type: 'message', role: 'assistant', content: [{ type: 'output_text', text: content }] }],
  });

/** By the way in which tokens come back: one call, given its history, which opens with a system message, and replies. */
export const STYLES = {
  text: (history, replies) => chat(history, chatBody(replies, false)),
  ids: (history, replies) =>
    chat(history, chatBody(replies, true, { prompt_token_ids: promptOf(history) }), { return_token_ids: true }),
  idsInEachChoice: (history, replies) =>
    chat(history, chatBody(replies, true, {}, { prompt_token_ids: promptOf(history) })),
  streamedIds: (history, [reply]) =>
    chat(
      history,
      sse(
        chunk({ role: 'assistant' }, {}, { prompt_token_ids: promptOf(history) }),
        chunk({ content: reply.content }, { token_ids: [...reply.ids, END], finish_reason: 'stop' }),
        '[DONE]',
      ),
      { stream: true },
    ),
  spans: (history, replies) =>
    chat(
      history,
      chatBody(replies, true, { prompt_token_ids: promptOf(history), training_metadata: metadataOf(history) }),
    ),
  filledIn(history, replies) {
    const ids = Int32Array.from(promptOf(history));
    return {
      ...chat(history, chatBody(replies, true)),
      rendered: { ids, pieces: Array.from(ids, (id) => qwen3().bytesOf(id)) },
    };
  },
  messages: ([system, ...history], [{ content }]) => ({
    dialect: 'messages',
    request: { model: MODEL, max_tokens: 99, system: system.content, messages: wireOf(history) },
    response: JSON.stringify({
      type: 'message',
      role: 'assistant',
      content: [{ type: 'text', text: content }],
      stop_reason: 'end_turn',
    }),
  }),
  responses: ([system, ...history], [reply]) => ({
    dialect: 'responses',
    request: { model: MODEL, instructions: system.content, input: wireOf(history) },
    response: responsesBody(reply),
  }),
  previousResponse: ([system, ...history], [reply]) => ({
    dialect: 'responses',
    request: {
      model: MODEL,
      instructions: system.content,
      previous_response_id: 'resp_1',
      input: wireOf(history.slice(-1)),
    },
    wholeRequest: { model: MODEL, instructions: system.content, input: wireOf(history) },
    response: responsesBody(reply),
  }),
};

/** Gives a function that turns each call into its line. */
export function lineWriter(traceId, write = JSON.stringify) {
  const recorded = new RecordedTrace(traceId, { graphOnly: true });
  return ({ dialect, request, wholeRequest, response, rendered, status = 200 }) => {
    const proxy = { upstream: 'gpu', attempt: 1, bridged: false, added: [], notes: [] };
    const reader = new ExchangeReader({ protocol: protocolOf(dialect).id, request, wholeRequest, proxy, startedAt: 1 });
    reader.head(status, []);
    reader.push(toUtf8(response), 1);
    reader.end('closed', 2);
    const turns = turnsOf(reader).map((turn) => ({
      ...turn,
      prompt: completePrompt(turn.messages, turn.prompt, rendered),
    }));
    const end = { how: 'closed', at: 2 };
    const { json, accept } = recorded.write({
      exchange: reader.exchange,
      request: write(request),
      turns,
      end,
      redact: String,
    });
    accept();
    return [...json].join('');
  };
}

/** A conversation that only grows. Each turn adds about 300 tokens. */
export function longConversation(turns) {
  const say = messageMaker(random(1));
  const later = Array.from({ length: turns }, () => [say('user', 200), say('assistant', 90)]);
  return [say('system', 200), ...later.flat()];
}
