import { randomInt } from 'node:crypto';
import * as z from 'zod/mini';
import { readChatMessage } from '../../core/protocols/chat/message';
import { valuesIn } from '../../core/sampling/rules';
import { joinPath, jsonObject, maybe } from '../../core/support/decode';
import { dig } from '../../core/support/json';
import { ShapeError } from '../../core/support/shape-error';
import { integer } from '../../core/support/words';
import type { Generation } from './generate';
import type { Model } from './model';
import type { Conversation } from './prompt';

const within = (low: number, high = Infinity) => maybe(z.number().check(z.gte(low), z.lte(high)));
const whole = (low: number, high = Number.MAX_SAFE_INTEGER) => maybe(z.int().check(z.gte(low), z.lte(high)));
const positive = z.number().check(z.refine((value) => value > 0, { error: 'a number above 0' }));
const flag = maybe(z.boolean());
const alternatives = whole(0, 100);

const common = {
  temperature: within(0, 2),
  top_p: maybe(positive.check(z.lte(1))),
  top_k: whole(-1),
  min_p: within(0, 1),
  repetition_penalty: maybe(positive),
  presence_penalty: within(-2, 2),
  frequency_penalty: within(-2, 2),
  max_tokens: whole(1),
  max_completion_tokens: whole(1),
  n: whole(1, 128),
  seed: maybe(z.number()),
  stop: maybe(z.union([z.string(), z.array(z.string())], { error: 'a string, or a list of them' })),
  stop_token_ids: maybe(z.array(z.int())),
  ignore_eos: flag,
  logit_bias: maybe(z.record(z.string(), z.number())),
  logprobs_mode: maybe(z.enum(['raw_logprobs', 'processed_logprobs'])),
  stream: flag,
  stream_options: maybe(z.object({ include_usage: flag })),
  return_token_ids: flag,
  return_tokens_as_token_ids: flag,
  prompt_logprobs: alternatives,
};

const conversation = {
  messages: z.array(z.unknown()).check(z.minLength(1)),
  tools: maybe(z.array(jsonObject)),
  tool_choice: maybe(z.enum(['auto', 'none'])),
  chat_template_kwargs: maybe(jsonObject),
};

export const chatSchema = z.object({
  ...common,
  ...conversation,
  logprobs: flag,
  top_logprobs: alternatives,
  return_training_metadata: flag,
  response_format: maybe(z.object({ type: z.literal('text') })),
  continue_final_message: maybe(z.literal(false)),
  add_generation_prompt: maybe(z.literal(true)),
  chat_template: maybe(z.null()),
});

export const completionSchema = z.object({
  ...common,
  prompt: z.union([z.string(), z.array(z.int())], { error: 'a string, or a list of token ids' }),
  logprobs: alternatives,
  echo: maybe(z.literal(false)),
});

/** vLLM's tokens-in, tokens-out route. Its fields are those of a completion, in other places. */
export const generateSchema = z.object({
  token_ids: z.array(z.int()),
  sampling_params: z.omit(completionSchema, { prompt: true, stream: true, stream_options: true }),
  stream: maybe(z.literal(false)),
  features: maybe(z.null()),
  content_parts: maybe(z.null()),
});

export const tokenizeSchema = z.object({
  ...conversation,
  messages: maybe(conversation.messages),
  prompt: maybe(z.string()),
  add_special_tokens: flag,
  add_generation_prompt: flag,
});

export type ChatRequest = z.infer<typeof chatSchema>;
export type CompletionRequest = z.infer<typeof completionSchema>;
export type GenerateRequest = z.infer<typeof generateSchema>;
export type AnyRequest = ChatRequest | CompletionRequest;

export function conversationOf(
  request: Pick<z.infer<typeof tokenizeSchema>, keyof typeof conversation>,
  { name, renderer }: Model,
): Conversation {
  const messages = (request.messages ?? []).map((value, position) => {
    const path = joinPath('messages', position);
    const message = readChatMessage(value, path);
    if (Array.isArray(message.content) && message.content.some(({ type }) => type !== 'text'))
      throw new ShapeError(`${path}.content`, `${name} reads only text`);
    return dig(value, 'role') === 'developer' ? { ...message, role: 'system' } : message;
  });
  if (request.tools?.length && request.tool_choice !== 'none' && !renderer.takesTools)
    throw new ShapeError(
      'tools',
      `the chat template of ${name} has no place for tools, so the model would never see them`,
    );
  return { messages, tools: request.tools, kwargs: request.chat_template_kwargs };
}

/** Lays the request over the model's defaults. A reply that reaches the end of the context finishes with `length`. */
export function generationOf(
  request: AnyRequest,
  model: Model,
  prompt: number[],
  listed: number | undefined,
): Generation {
  const { contextLength, vocabulary } = model;
  if (!prompt.length) throw new ShapeError('prompt', 'is empty');
  if (prompt.length >= contextLength)
    throw new ShapeError(
      '',
      `The prompt has ${integer(prompt.length)} tokens, but the maximum context length of ${model.name} is ${integer(contextLength)}, reply included. Shorten it.`,
    );
  const bias = Object.entries(request.logit_bias ?? {}).map(([id, amount]): [number, number] => [Number(id), amount]);
  for (const [path, ids] of [
    ['prompt', prompt],
    ['logit_bias', bias.map(([id]) => id)],
  ] as const) {
    const unknown = ids.find((id) => !vocabulary.has(id));
    if (unknown !== undefined) throw new ShapeError(path, `${unknown} is not a token id of ${model.name}`);
  }
  const { max_tokens = Infinity, ...settings } = { ...model.defaults, ...valuesIn(request) };
  return {
    prompt,
    settings,
    bias,
    alternatives: listed ?? 0,
    processed: request.logprobs_mode === 'processed_logprobs',
    maxTokens: Math.min(request.max_completion_tokens ?? max_tokens, contextLength - prompt.length),
    stop: [request.stop ?? []].flat().filter(Boolean),
    stopIds: [...(request.ignore_eos ? [] : model.stopIds), ...(request.stop_token_ids ?? [])],
    seed: request.seed ?? randomInt(2 ** 47),
  };
}
