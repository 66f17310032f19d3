import { Hono } from 'hono';
import { HTTPException } from 'hono/http-exception';
import { streamSSE } from 'hono/streaming';
import * as z from 'zod/mini';
import { recordOf } from '../../core/recordings/history';
import type { RunInfo } from '../../core/runs/run-source';
import { watchRuns } from '../../core/runs/watch';
import type { UnrecordedRoutes } from '../proxy/unrecorded';
import { jsonBody, query } from '../request-json';
import type { History } from './history';
import type { Library } from './library';
import type { Recorder } from './recorder';

const renameSchema = z.strictObject({
  name: z.string().check(
    z.regex(/^[\p{L}\p{N}][\p{L}\p{N} ._-]{0,59}$/u, {
      error: 'a name of up to 60 letters, digits, spaces, ".", "_" or "-" that starts with a letter or digit',
    }),
  ),
});

export function recordingRoutes(library: Library) {
  return new Hono()
    .get('/', async (c) => c.json(await library.list()))
    .patch('/:name', jsonBody(renameSchema), async (c) => {
      await library.rename(c.req.param('name'), c.req.valid('json').name);
      return c.json(await library.list());
    })
    .post('/:name/trash', async (c) => {
      await library.remove(c.req.param('name'), true);
      return c.json(await library.list());
    })
    .post('/:name/restore', async (c) => {
      await library.restore(c.req.param('name'));
      return c.json(await library.list());
    })
    .delete('/:name', async (c) => {
      await library.remove(c.req.param('name'));
      return c.json(await library.list());
    });
}

export function historyRoutes(history: History) {
  return new Hono()
    .get('/', async (c) => c.json(await history.entries()))
    .get('/calls', query(z.object({ conversation: z.string(), since: z.coerce.number() })), async (c) => {
      const { conversation, since } = c.req.valid('query');
      return c.text(recordOf(await history.calls(conversation, since)));
    })
    .get('/:id/filled-in', (c) =>
      c.text(
        history
          .inFlight()
          .find(({ playground }) => playground.id === c.req.param('id'))
          ?.filledIn?.join('') ?? '',
      ),
    )
    .post('/:id/restore', async (c) => {
      if (await history.restore(c.req.param('id'))) return c.json({});
      throw new HTTPException(404, { message: 'No recording holds that call.' });
    })
    .delete('/:id', async (c) => {
      await history.remove(c.req.param('id'));
      return c.json({});
    });
}

/** One message of `/api/live`: a run or the proxy's activity has changed. One connection serves the whole page. */
export interface LiveUpdate {
  /** Traces of the current recording that have new calls or tokens. */
  changed: string[];
  inFlight: number;
  /** Why calls are not being recorded. */
  problem?: string;
  /** Routes to which a POST was forwarded without being recorded. */
  unrecorded: string[];
}

const UPDATE_INTERVAL_MS = 250;

/** Says what changed, not what it now is: the page fetches only what it shows, however many calls are in flight. */
export function liveRoute(recorder: Recorder, unrecorded: UnrecordedRoutes, listRuns: () => Promise<RunInfo[]>) {
  return new Hono().get('/', (c) =>
    streamSSE(c, async (stream) => {
      const changed = new Set<string | undefined>();
      const note = (traceId?: string) => changed.add(traceId);
      recorder.on('change', note);
      void watchRuns(listRuns, note, () => stream.aborted);
      while (!stream.aborted) {
        if (changed.size) {
          const update: LiveUpdate = {
            changed: [...changed].filter((id) => id !== undefined),
            inFlight: recorder.run?.inFlight.size ?? 0,
            problem: recorder.problem,
            unrecorded: unrecorded.list(),
          };
          changed.clear();
          await stream.writeSSE({ data: JSON.stringify(update) });
        }
        await stream.sleep(UPDATE_INTERVAL_MS);
      }
      recorder.off('change', note);
    }),
  );
}
