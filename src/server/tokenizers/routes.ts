import { gzipSync } from 'node:zlib';
import { Hono } from 'hono';
import { HTTPException } from 'hono/http-exception';
import * as z from 'zod/mini';
import type { TokenizerStatus } from '../../core/tokenizer/status';
import { query } from '../request-json';
import type { TokenizerFinder } from './finder';

interface Search {
  status: TokenizerStatus;
  table?: Uint8Array<ArrayBuffer>;
  settled?: Promise<void>;
}

/** How long a request waits for the result before answering with progress. */
const PROGRESS_AFTER_MS = 250;

export function tokenizerRoutes(finder: TokenizerFinder, isGivenByUser: (name: string) => Promise<boolean>) {
  const searches = new Map<string, Search>();

  function start(name: string): Search {
    const search: Search = { status: { state: 'loading', name, receivedBytes: 0 } };
    const onProgress = (receivedBytes: number, totalBytes: number | undefined) => {
      search.status = { state: 'loading', name, receivedBytes, totalBytes };
    };
    search.settled = isGivenByUser(name)
      .then((mayBePath) => finder.find(name, { mayBePath, mayDownload: true, onProgress }))
      .then((found) => {
        if ('reasons' in found) {
          search.status = { state: 'missing', name, reasons: found.reasons };
          return;
        }
        search.table = new Uint8Array(gzipSync(found.vocabulary.table, { level: 1 }));
        const tableUrl = `api/tokenizer/table?${new URLSearchParams({ name })}`;
        search.status = { state: 'ready', name, source: found.source, tableUrl };
      });
    searches.set(name, search);
    return search;
  }

  return new Hono()
    .get('/', query(z.object({ name: z.string() })), async (c) => {
      const { name } = c.req.valid('query');
      const search = searches.get(name) ?? start(name);
      await Promise.race([search.settled, new Promise((resolve) => setTimeout(resolve, PROGRESS_AFTER_MS))]);
      // A failure is told once, so that asking again looks again.
      if (search.status.state === 'missing') searches.delete(name);
      return c.json(search.status);
    })
    .get('/table', (c) => {
      const table = searches.get(c.req.query('name') ?? '')?.table;
      if (!table) throw new HTTPException(404, { message: 'That tokenizer has not been loaded.' });
      return c.body(table, 200, { 'content-type': 'application/octet-stream' });
    });
}
