import * as z from 'zod/mini';
import { decode, maybe, wholeNumber } from '../../support/decode';
import { isObject } from '../../support/json';

const fragmentSchema = z.object({
  index: maybe(z.int()),
  id: maybe(z.string()),
  function: maybe(z.object({ name: maybe(z.string()), arguments: z.optional(z.unknown()) })),
});

const deltaSchema = z.object({
  role: maybe(z.string()),
  content: maybe(
    z.union(
      [z.string(), z.array(z.object({ type: z.string(), text: maybe(z.string()), thinking: z.optional(z.unknown()) }))],
      { error: 'a string or an array of parts' },
    ),
  ),
  refusal: maybe(z.string()),
  reasoning: maybe(z.string()),
  reasoning_content: maybe(z.string()),
  reasoning_details: maybe(z.array(z.unknown())),
  tool_calls: maybe(z.array(fragmentSchema)),
});

export type Delta = z.infer<typeof deltaSchema>;

export type Fragment = z.infer<typeof fragmentSchema>;

const anything = z.optional(z.unknown());

const choiceSchema = z.object({
  index: maybe(wholeNumber),
  delta: maybe(deltaSchema),
  message: maybe(deltaSchema),
  finish_reason: maybe(z.string()),
  stop_reason: anything,
  matched_stop: anything,
  logprobs: anything,
  token_ids: anything,
  meta_info: anything,
  response_token_ids: anything,
  prompt_token_ids: anything,
  completion_logprobs: anything,
  sampling_mask: anything,
  routed_experts: anything,
  weight_versions: anything,
});

const chunkSchema = z.object({
  id: maybe(z.string()),
  model: maybe(z.string()),
  created: anything,
  choices: maybe(z.array(choiceSchema)),
  usage: anything,
  prompt_token_ids: anything,
  training_metadata: anything,
  sglext: anything,
  metadata: anything,
  timings: anything,
});

export type ChunkChoice = z.infer<typeof choiceSchema>;
type Chunk = z.infer<typeof chunkSchema>;

const isText = (value: unknown) => typeof value === 'string';

/** One choice adding text and nothing else, as all but a few frames of a stream do. */
function isPlainChunk(json: unknown): json is Chunk {
  if (
    !isObject(json) ||
    !isText(json.id) ||
    !isText(json.model) ||
    !Array.isArray(json.choices) ||
    json.choices.length !== 1
  )
    return false;
  const [choice]: unknown[] = json.choices;
  if (
    !isObject(choice) ||
    choice.index !== 0 ||
    choice.finish_reason != null ||
    choice.message !== undefined ||
    !isObject(choice.delta)
  )
    return false;
  const { content, reasoning, reasoning_content, role, refusal, tool_calls, reasoning_details } = choice.delta;
  return (
    [content, reasoning, reasoning_content].every((text) => text == null || isText(text)) &&
    (role ?? refusal ?? tool_calls ?? reasoning_details) == null
  );
}

/** Reads a stream chunk or a whole response. The schema costs more than parsing does, so plain chunks skip it. */
export const readChunk = (json: unknown): Chunk => (isPlainChunk(json) ? json : decode(chunkSchema, json));
