import * as z from 'zod/mini';
import { decode, maybe } from '../../../support/decode';
import type { JsonObject } from '../../../support/json';
import { forBridge } from '../../conversion';
import { messagesToChat } from '../convert';

const schema = z.object({
  max_tokens: maybe(z.int().check(z.gte(1))),
  stream: maybe(z.boolean()),
  stop_sequences: maybe(z.array(z.string())),
  tools: maybe(z.array(z.object({ name: maybe(z.string()), type: maybe(z.string()) }))),
  thinking: maybe(z.object({ type: z.enum(['enabled', 'disabled', 'adaptive', 'between_tools']) })),
  n: maybe(z.literal(1)),
});

/** The Chat request for a Messages one, with notes on what was dropped. Throws a `ShapeError` for what cannot be mapped. */
export function bridgeRequest(request: JsonObject, reasoningField: string): { body: JsonObject; notes: string[] } {
  decode(schema, request);
  return forBridge(messagesToChat(request, reasoningField));
}
