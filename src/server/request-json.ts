import type { Context } from 'hono';
import type * as z from 'zod/mini';
import { decode, ShapeError } from '../core/support/decode';
import { tryParseJson } from '../core/support/json';

/** Throws a `ShapeError`, which the app answers with a 400. */
export async function requestJson<T>(c: Context, schema: z.ZodMiniType<T>): Promise<T> {
  const json = tryParseJson(await c.req.text());
  if (json === undefined) throw new ShapeError('', 'the request body is not valid JSON');
  return decode(schema, json);
}
