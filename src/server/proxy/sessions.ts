import { Hono } from 'hono';
import * as z from 'zod/mini';
import { LABEL_FIELDS } from '../../core/formats/shared/labels';
import { decode, jsonObject, maybe } from '../../core/support/decode';
import type { JsonObject } from '../../core/support/json';
import { ShapeError } from '../../core/support/shape-error';
import type { SessionLabels } from '../recordings/session-labels';
import { requestJson } from '../request-json';

export const SESSION_HEADER = 'x-tokenloupe-session';

export const sessionNameSchema = z
  .string()
  .check(z.regex(/^[^\p{Cc}]{1,200}$/u, { error: 'a name of 1 to 200 printable characters' }));

const settingsSchema = z.strictObject({ chatTemplateKwargs: maybe(jsonObject) });

const labelChangeSchema = z.strictObject(LABEL_FIELDS).check(
  z.refine((change) => Object.keys(change).length > 0, {
    error: 'one or more of reward, metrics, task, group and step',
  }),
);

/** Elsewhere Python's NaN is read as null, which here would take a reward back without a word. */
function parseStrictly(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new ShapeError(
      '',
      `the request body is not valid JSON${/NaN|Infinity/.test(text) ? '; numbers must be finite' : ''}`,
    );
  }
}

/** Settings by session name. They last until they are deleted or the server exits. */
export type Sessions = Map<string, { chatTemplateKwargs?: JsonObject }>;

export function sessionRoutes(sessions: Sessions, labels: SessionLabels) {
  return new Hono()
    .get('/:session', (c) =>
      c.json({ ...sessions.get(c.req.param('session')), ...labels.ofThisLaunch(c.req.param('session')) }),
    )
    .patch('/:session', async (c) => {
      const change = await requestJson(c, labelChangeSchema, parseStrictly);
      const session = decode(sessionNameSchema, c.req.param('session'), 'session');
      return c.json(await labels.change(session, change, c.req.query('recording')));
    })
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
