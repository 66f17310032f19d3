import { readdir, readFile, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Hono } from 'hono';
import { HTTPException } from 'hono/http-exception';
import * as z from 'zod/mini';
import { comparisonSchema, type SavedComparison } from '../core/compare/comparison';
import { decode } from '../core/support/decode';
import { asString, dig, tryParseJson } from '../core/support/json';
import { replaceFile } from './folders';
import { jsonBody } from './request-json';
import { errorCode } from './usage-error';

const idSchema = z.string().check(z.regex(/^[\w-]{1,64}$/, { error: 'an id of up to 64 letters, digits, "_" or "-"' }));

/** Saved comparisons, one JSON file each. */
export function comparisonRoutes(folder: string) {
  const pathOf = (id: string) => join(folder, `${decode(idSchema, id, 'id')}.json`);

  async function list(): Promise<SavedComparison[]> {
    const ids = (await readdir(folder).catch(() => [])).flatMap(
      (file) => /^([\w-]{1,64})\.json$/.exec(file)?.[1] ?? [],
    );
    const saved: SavedComparison[] = [];
    for (const id of ids) {
      const title = asString(dig(tryParseJson(await readFile(pathOf(id), 'utf8')), 'setup', 'title'));
      saved.push({ id, title: title ?? `${id} (damaged)`, modified: (await stat(pathOf(id))).mtimeMs / 1000 });
    }
    return saved.sort((a, b) => b.modified - a.modified);
  }

  return new Hono()
    .get('/', async (c) => c.json(await list()))
    .get('/:id', async (c) => {
      const id = c.req.param('id');
      const text = await readFile(pathOf(id), 'utf8').catch((error: unknown) => {
        throw errorCode(error) === 'ENOENT'
          ? new HTTPException(404, { message: `No comparison is saved as "${id}".` })
          : error;
      });
      return c.body(text, 200, { 'content-type': 'application/json' });
    })
    .put('/:id', jsonBody(comparisonSchema), async (c) => {
      const comparison = c.req.valid('json');
      await replaceFile(pathOf(c.req.param('id')), JSON.stringify(z.encode(comparisonSchema, comparison)));
      return c.json(await list());
    })
    .delete('/:id', async (c) => {
      await rm(pathOf(c.req.param('id')), { force: true });
      return c.json(await list());
    });
}
