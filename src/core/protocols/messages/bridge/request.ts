import * as z from 'zod/mini';
import { decode, maybe, ShapeError } from '../../../support/decode';
import type { JsonObject } from '../../../support/json';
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
  const { stream } = decode(schema, request);
  const { body, lost } = messagesToChat(request, reasoningField);
  const essential = lost.filter((loss) => loss.essential).map(({ what }) => what);
  if (essential.length)
    throw new ShapeError(
      '',
      `This upstream is reached through Chat Completions, which cannot carry ${essential.join(' or ')}`,
    );
  return {
    body: stream ? { ...body, stream_options: { include_usage: true } } : body,
    notes: lost.length
      ? [`Dropped, as Chat Completions has no place for them: ${lost.map(({ what }) => what).join(', ')}.`]
      : [],
  };
}
