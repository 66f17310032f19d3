import * as z from 'zod/mini';
import { decode, jsonObject, maybe } from '../../support/decode';
import type { ModelCall, TraceError, Usage } from '../../trace/trace';

const errorSchema = z.object({
  type: maybe(z.string()),
  message: maybe(z.string()),
  status_code: maybe(z.int()),
  traceback: maybe(z.string()),
});

const errorsSchema = z.array(errorSchema);

const usageSchema = z.object({
  prompt_tokens: maybe(z.int()),
  completion_tokens: maybe(z.int()),
  cached_input_tokens: maybe(z.int()),
  reasoning_tokens: maybe(z.int()),
  cost: maybe(z.number()),
});

const callSchema = z.object({
  node: maybe(z.int()),
  model: maybe(z.string()),
  endpoint: maybe(z.string()),
  sampling: maybe(jsonObject),
  finish_reason: maybe(z.string()),
  usage: maybe(usageSchema),
  time: maybe(z.object({ start: maybe(z.number()), end: maybe(z.number()) })),
  error: maybe(errorSchema),
});

function toError({ type, message, status_code, traceback }: z.infer<typeof errorSchema>): TraceError {
  return { type: type ?? 'Error', message: message ?? '', statusCode: status_code, traceback };
}

export const readErrors = (value: unknown, path: string) => decode(errorsSchema, value, path).map(toError);

function toUsage(wire: z.infer<typeof usageSchema>): Usage {
  return {
    // verifiers leaves cached tokens out of `prompt_tokens`; our model counts the whole prompt.
    promptTokens: wire.prompt_tokens === undefined ? undefined : wire.prompt_tokens + (wire.cached_input_tokens ?? 0),
    completionTokens: wire.completion_tokens,
    cachedTokens: wire.cached_input_tokens,
    reasoningTokens: wire.reasoning_tokens,
    cost: wire.cost,
  };
}

export function readCall(value: unknown, path: string): ModelCall {
  const wire = decode(callSchema, value, path);
  return {
    node: wire.node,
    model: wire.model,
    endpoint: wire.endpoint,
    sampling: wire.sampling,
    finishReason: wire.finish_reason,
    usage: wire.usage && toUsage(wire.usage),
    // A time of 0 means the moment was never reached.
    start: wire.time?.start || undefined,
    end: wire.time?.end || undefined,
    error: wire.error && toError(wire.error),
  };
}
