import type { Capture } from '../../../core/engines/capture';
import type { Engine } from '../../../core/engines/engine';
import { chat } from '../../../core/protocols';
import type { Converted } from '../../../core/protocols/protocol';
import { lacksExactIds } from '../../../core/replay/exact-ids';
import { asArray, asString, type JsonObject, withoutUndefined } from '../../../core/support/json';
import { messageText } from '../../../core/trace/message';
import type { TraceNode } from '../../../core/trace/node';
import { completionOf } from '../../../core/trace/reply';

/** Completions' own default is 16 tokens, which would look like a fault. */
const USUAL_LENGTH = 256;
const CHAT_ONLY = /^(messages|tools|tool_choice|parallel_tool_calls|chat_template_kwargs|reasoning_effort)$/;
const SPELLED_OTHERWISE = /^(logprobs|top_logprobs|max_completion_tokens|prompt|echo)$/;

const without = (body: JsonObject, ...patterns: RegExp[]) =>
  Object.fromEntries(Object.entries(body).filter(([name]) => !patterns.some((pattern) => pattern.test(name))));

/** A Chat request's settings, with the text of its messages as the prompt. */
export function rawFromChat(body: JsonObject): Converted {
  const prompt = chat.readRequest(body).messages.map(messageText).join('\n\n');
  const max_tokens = body.max_completion_tokens ?? body.max_tokens ?? USUAL_LENGTH;
  const dropped = Object.keys(body).filter((name) => name !== 'messages' && CHAT_ONLY.test(name));
  return {
    body: { prompt, ...without(body, CHAT_ONLY, SPELLED_OTHERWISE), max_tokens },
    lost: ['roles and the chat template', ...dropped].map((what) => ({ what })),
  };
}

export function rawToChat(body: JsonObject): Converted {
  const text = asString(body.prompt);
  return {
    body: { messages: [{ role: 'user', content: text ?? '' }], ...without(body, SPELLED_OTHERWISE) },
    lost: text === undefined ? [{ what: 'the prompt, which is not one text' }] : [],
  };
}

/** Adds the fields that get ids and logprobs from Completions, where the request leaves them out. */
export function withRawCapture(body: JsonObject, engine: Engine, { mode, alternatives }: Capture): JsonObject {
  if (mode === 'off') return body;
  // A server that takes the flag on Chat takes it here too. llama.cpp gives ids only with logprobs above 0.
  const { return_token_ids } = engine.tokenFields({}, 0);
  const stream = mode === 'exact' && body.stream ? false : body.stream;
  const stream_options = stream ? (body.stream_options ?? { include_usage: true }) : undefined;
  return withoutUndefined({ logprobs: Math.max(1, alternatives), return_token_ids, ...body, stream, stream_options });
}

/** The prompt followed by its reply, in the prompt's own form. Undefined where that cannot be written exactly. */
export function promptAfter(prompt: unknown, reply: TraceNode): string | unknown[] | undefined {
  if (typeof prompt === 'string') return prompt + messageText(reply.message);
  const { ids } = completionOf(reply);
  const isIds = asArray(prompt).every(Number.isInteger);
  return isIds && ids.length && !lacksExactIds(reply) ? [...asArray(prompt), ...ids] : undefined;
}
