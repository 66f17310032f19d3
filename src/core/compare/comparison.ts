import * as z from 'zod/mini';
import { effectiveSchema } from '../defaults/effective';
import { ENGINE_IDS } from '../engines';
import { LOGPROB_KINDS } from '../probe/result';
import { chat, EDITABLE_PROTOCOLS } from '../protocols';
import { launchSchema, ROUTES, samplingFileSchema } from '../sampling/launch';
import { STAGES } from '../sampling/sampler';
import { jsonObject } from '../support/decode';
import type { JsonObject } from '../support/json';
import { tokensCodec } from '../trace/tokens-json';

export const MIN_COLUMNS = 2;
export const MAX_COLUMNS = 8;
export const MAX_SAMPLES = 64;

const columnSchema = z.object({
  id: z.string(),
  /** Absent for a column that is predicted from the rules of `engine` alone. */
  upstream: z.optional(z.string()),
  engine: z.enum(ENGINE_IDS),
  route: z.enum(ROUTES),
  /** The request without its conversation: the model, sampling fields and template kwargs. */
  fields: jsonObject,
  launch: launchSchema,
  /** Whether the comparison's model file is that of this column's model. */
  usesModelFile: z.boolean(),
  /** Names the recorded call that this column shows. It is never sent. */
  recorded: z.optional(z.string()),
});

export const setupSchema = z.object({
  title: z.string(),
  /** `messages` and `tools`, as Chat writes them. */
  conversation: jsonObject,
  samples: z.int().check(z.gte(1), z.lte(MAX_SAMPLES)),
  modelFile: z.optional(z.object({ name: z.string(), values: samplingFileSchema })),
  /** For predicted columns, whose length rules need it. */
  promptTokens: z.optional(z.int().check(z.gte(0))),
  columns: z.array(columnSchema).check(z.minLength(MIN_COLUMNS), z.maxLength(MAX_COLUMNS)),
});

export const sampleSchema = z.object({
  state: z.enum(['waiting', 'streaming', 'done', 'failed', 'stopped']),
  /** Reasoning, content and tool calls together. */
  text: z.string(),
  tokens: z.optional(tokensCodec),
  /** By usage, so it counts tokens that were not sent. */
  length: z.optional(z.int()),
  finishReason: z.optional(z.string()),
  seconds: z.optional(z.number()),
  error: z.optional(z.string()),
});

/** What a server is asked, to learn how it would sample a request. */
export const questionSchema = z.object({
  dialect: z.enum(EDITABLE_PROTOCOLS.map(({ id }) => id)),
  request: jsonObject,
  launch: z.optional(launchSchema),
  modelFile: z.optional(samplingFileSchema),
});

export const answerSchema = z.object({
  effective: effectiveSchema,
  prompt: z.optional(tokensCodec),
  model: z.optional(z.string()),
  /** The weights behind the model's name, which is where its tokenizer and its file are looked for. */
  weights: z.optional(z.string()),
  /** When the page got this answer, in epoch seconds. */
  time: z.optional(z.number()),
});

const figure = z.optional(z.number());
const probeSchema = z.object({
  logprobs: z.enum(LOGPROB_KINDS),
  fields: z.record(z.enum(STAGES), z.object({ low: figure, high: figure, value: figure, method: z.string() })),
  spent: z.object({ requests: z.int(), tokens: z.int() }),
});

/** Results are by column id. Each has the `key` of what was asked, so that it is not shown for anything else. */
export const comparisonSchema = z.object({
  version: z.literal(1),
  setup: setupSchema,
  outcomes: z.record(
    z.string(),
    z.object({ key: z.string(), answer: z.optional(answerSchema), samples: z.array(sampleSchema) }),
  ),
  probes: z.record(z.string(), z.object({ key: z.string(), result: probeSchema, time: z.optional(z.number()) })),
});

export type CompareColumn = z.infer<typeof columnSchema>;
export type Setup = z.infer<typeof setupSchema>;
export type Sample = z.infer<typeof sampleSchema>;
export type Question = z.infer<typeof questionSchema>;
export type Answer = z.infer<typeof answerSchema>;
export type Comparison = z.infer<typeof comparisonSchema>;

export interface SavedComparison {
  id: string;
  title: string;
  /** Epoch seconds. */
  modified: number;
}

export const letterOf = (position: number) => String.fromCharCode(65 + position);

/** Throws a `ShapeError` if the conversation cannot be put into the column's protocol. */
export function questionOf({ conversation, modelFile }: Setup, column: CompareColumn): Question {
  const asChat: JsonObject = { ...conversation, ...column.fields };
  // A token-in route is only ever predicted, from the same fields as Chat.
  const protocol = EDITABLE_PROTOCOLS.find(({ id }) => id === column.route) ?? chat;
  return {
    dialect: protocol.id,
    request: protocol.fromChat(asChat).body,
    launch: column.launch,
    modelFile: column.usesModelFile ? modelFile?.values : undefined,
  };
}
