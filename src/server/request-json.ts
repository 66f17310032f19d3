import type { HttpBindings } from '@hono/node-server';
import type { Context } from 'hono';
import type * as z from 'zod/mini';
import { decode, ShapeError } from '../core/support/decode';
import { tryParseJson } from '../core/support/json';
import { readAll } from './calls/upstream-request';

/** Throws a `ShapeError`, which the app answers with a 400. */
export async function requestJson<T>(c: Context, schema: z.ZodMiniType<T>): Promise<T> {
  const json = tryParseJson((await readAll((c.env as HttpBindings).incoming, 413)).toString('utf8'));
  if (json === undefined) throw new ShapeError('', 'the request body is not valid JSON');
  return decode(schema, json);
}
