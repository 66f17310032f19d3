import { findBytes, toUtf8 } from '../support/bytes';
import { at } from '../support/lists';
import { idsInQuery } from '../text/sequence-text';
import { wholeText } from '../trace/message';
import type { Trace } from '../trace/trace';
import type { IndexStore } from './index-store';
import { loadTrace } from './load-trace';
import type { SearchHit, SearchPage } from './run-source';

const BLOCK_BYTES = 4 * 2 ** 20;
const PAGE = { milliseconds: 150, hits: 50 };
const CONTEXT = { characters: 60, ids: 6 };

/** The ways in which JSON writers spell the query: as it is, and with \u escapes. */
function needlesFor(query: string): Uint8Array[] {
  const ids = idsInQuery(query);
  if (ids) return [...new Set([ids.join(','), ids.join(', ')])].map(toUtf8);
  const escaped = (text: string) => JSON.stringify(text).slice(1, -1);
  const ascii = (text: string) =>
    text.replace(/[^\0-\x7f]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
  return [...new Set([escaped(query), ascii(escaped(query))])].map(toUtf8);
}

/** One hit for each message that holds the query. */
function hitsIn({ id: trace, episode, nodes }: Trace, query: string): SearchHit[] {
  const wanted = idsInQuery(query);
  return nodes.flatMap(({ message, tokenIds }, node) => {
    const hit = { trace, task: episode.task ?? null, step: episode.step ?? null, node, role: message.role };
    if (wanted) {
      const offsets: number[] = [];
      for (
        let start = tokenIds.indexOf(at(wanted, 0));
        start >= 0;
        start = tokenIds.indexOf(at(wanted, 0), start + 1)
      ) {
        if (wanted.every((id, step) => tokenIds[start + step] === id)) offsets.push(start);
      }
      const [offset] = offsets;
      if (offset === undefined) return [];
      const spelled = (from: number, to: number) => tokenIds.subarray(Math.max(0, from), to).join(' ');
      const end = offset + wanted.length;
      return {
        ...hit,
        offset,
        count: offsets.length,
        before: `${spelled(offset - CONTEXT.ids, offset)} `,
        match: wanted.join(' '),
        after: ` ${spelled(end, end + CONTEXT.ids)}`,
      };
    }
    const text = wholeText(message);
    const start = text.indexOf(query);
    if (start < 0) return [];
    const cut = (from: number, to: number) =>
      text.slice(Math.max(0, from), to).replace(/^[\udc00-\udfff]|[\ud800-\udbff]$/g, '');
    const end = start + query.length;
    return {
      ...hit,
      count: text.split(query).length - 1,
      before: cut(start - CONTEXT.characters, start),
      match: query,
      after: cut(end, end + CONTEXT.characters),
    };
  });
}

/** The rows from `first` on whose records follow each other in one file, as far as one block holds them. */
function blockFrom({ table, files, rangeOf }: IndexStore, rows: Int32Array, first: number) {
  const file = table.number('file', at(rows, first));
  let [start, end] = rangeOf(at(rows, first));
  let next = first + 1;
  for (; next < rows.length && files[file]?.isSearchable && table.number('file', at(rows, next)) === file; next++) {
    const [from, to] = rangeOf(at(rows, next));
    if (from < start || to - start > BLOCK_BYTES) break;
    end = Math.max(end, to);
  }
  return { file, start, end, first, next };
}

let buffers: Uint8Array[] = [];

/** Looks through the files' bytes, and parses only the records that may match. With `parsesAll` it parses every one. */
export async function searchRows(
  store: IndexStore,
  rows: Int32Array,
  query: string,
  from: number,
  parsesAll: boolean,
): Promise<SearchPage> {
  const { table, files, rangeOf, platform } = store;
  const { find = findBytes } = platform;
  const needles = needlesFor(query);
  const deadline = performance.now() + PAGE.milliseconds;
  // Taken for the length of this call, since two searches can run at once.
  const own = buffers.length ? buffers.splice(0) : [0, 1].map(() => new Uint8Array(BLOCK_BYTES));
  const startReading = (first: number) => {
    if (first < 0 || first >= rows.length) return undefined;
    const block = blockFrom(store, rows, first);
    const into = block.end - block.start <= BLOCK_BYTES ? own.reverse()[0] : undefined;
    const read = async () => (await store.readerOf(block.file)).read(block.start, block.end, into);
    return {
      ...block,
      bytes: parsesAll || !files[block.file]?.isSearchable ? undefined : read().catch(() => undefined),
    };
  };

  const hits: SearchHit[] = [];
  let block = query ? startReading(rows.findIndex((row) => row >= from)) : undefined;
  let next = block?.first ?? rows.length;
  const isFull = () => hits.length >= PAGE.hits || performance.now() > deadline;
  while (block && next === block.first && (next === 0 || !isFull() || at(rows, next) <= from)) {
    const current = block;
    const bytes = await current.bytes;
    block = startReading(current.next);
    const upcoming = needles.map(() => -1);
    for (; next < current.next && (next === current.first || !isFull()); next++) {
      const row = at(rows, next);
      const [start = 0, end = 0] = rangeOf(row).map((offset) => offset - current.start);
      const mayMatch = (needle: Uint8Array, which: number) => {
        if (bytes && at(upcoming, which) < start) upcoming[which] = find(bytes, needle, start) >>> 0;
        return at(upcoming, which) < end;
      };
      if (bytes && !needles.some(mayMatch)) continue;
      try {
        hits.push(
          ...hitsIn(loadTrace(await store.recordOf(row, bytes?.subarray(start, end)), at(table.ids, row)), query),
        );
      } catch {
        // A record that cannot be read is already listed as skipped.
      }
    }
  }
  await block?.bytes;
  buffers = own;
  return { hits, next: rows[next] ?? null, progress: rows.length ? next / rows.length : 1 };
}
