import type { HttpBindings } from '@hono/node-server';
import type { Context, Env, MiddlewareHandler } from 'hono';
import type * as z from 'zod/mini';
import { decode } from '../core/support/decode';
import { tryParseJson } from '../core/support/json';
import { ShapeError } from '../core/support/shape-error';
import { readAll } from './calls/upstream-request';

/** Throws a `ShapeError`, which the app answers with a 400. */
export async function requestJson<T>(c: Context, schema: z.ZodMiniType<T>, parse = tryParseJson): Promise<T> {
  const json = parse((await readAll((c.env as HttpBindings).incoming, 413)).toString('utf8'));
  if (json === undefined) throw new ShapeError('', 'the request body is not valid JSON');
  return decode(schema, json);
}

/** Checks the body, for `c.req.valid('json')`, and tells the page's client what to send. */
export const jsonBody =
  <Out extends object, In>(
    schema: z.ZodMiniType<Out, In>,
  ): MiddlewareHandler<Env, string, { in: { json: In }; out: { json: Out } }> =>
  async (c, next) => {
    c.req.addValidatedData('json', await requestJson(c, schema));
    await next();
  };

/** The same for the query. The client takes the decoded values, and writes them as text. */
export const query =
  <Out extends object>(
    schema: z.ZodMiniType<Out>,
  ): MiddlewareHandler<Env, string, { in: { query: Out }; out: { query: Out } }> =>
  async (c, next) => {
    c.req.addValidatedData('query', decode(schema, c.req.query()));
    await next();
  };
