import { Hono } from 'hono';
import * as z from 'zod/mini';
import { decode, jsonObject, maybe } from '../../core/support/decode';
import type { JsonObject } from '../../core/support/json';
import { requestJson } from '../request-json';

export const SESSION_HEADER = 'x-tokenloupe-session';

export const sessionNameSchema = z
  .string()
  .check(z.regex(/^[^\p{Cc}]{1,200}$/u, { error: 'a name of 1 to 200 printable characters' }));

const settingsSchema = z.strictObject({ chatTemplateKwargs: maybe(jsonObject) });

/** Settings by session name. They last until they are deleted or the server exits. */
export type Sessions = Map<string, { chatTemplateKwargs?: JsonObject }>;

export function sessionRoutes(sessions: Sessions) {
  return new Hono()
    .get('/:session', (c) => c.json(sessions.get(c.req.param('session')) ?? {}))
    .put('/:session', async (c) => {
      const settings = await requestJson(c, settingsSchema);
      sessions.set(decode(sessionNameSchema, c.req.param('session'), 'session'), settings);
      return c.json(settings);
    })
    .delete('/:session', (c) => {
      sessions.delete(c.req.param('session'));
      return c.json({});
    });
}
