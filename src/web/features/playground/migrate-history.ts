import { createStore, del, get, keys } from 'idb-keyval';
import * as z from 'zod/mini';
import { protocolIdSchema } from '../../../core/protocols';
import { ExchangeReader } from '../../../core/protocols/exchange';
import { writeFilledIn } from '../../../core/recordings/filled-in';
import { CONVERSATION_PREFIX, type HistoryCall, historyCallOf } from '../../../core/recordings/history';
import { draftSchema, exchangeLine } from '../../../core/recordings/line';
import { decode, jsonObject } from '../../../core/support/decode';
import { count, errorText } from '../../../core/support/words';
import type { Turn } from '../../../core/trace/turn';
import { storeNewCall } from './browser-store';

// History 1 kept each call in two databases, under one key.
const entries = createStore('tokenloupe-history', 'entries');
const calls = createStore('tokenloupe-calls', 'calls');

const entrySchema = z.object({
  version: z.literal(1),
  id: z.string(),
  conversation: z.string(),
  at: z.number(),
  draft: draftSchema,
  tokenizerName: z.optional(z.string()),
});

const { url, startedAt, status, requestHeaders, responseHeaders, times, end } = exchangeLine.shape;
const callSchema = z.object({
  dialect: protocolIdSchema,
  request: jsonObject,
  chunks: z.array(z.instanceof(Uint8Array)),
  /** Checked by the codec that writes them. */
  filledIn: z.array(z.custom<Pick<Turn, 'prompt' | 'completion'>>()),
  url,
  startedAt,
  status,
  requestHeaders,
  responseHeaders,
  times,
  end: end.def.innerType,
});

function convert(entry: z.infer<typeof entrySchema>, saved: unknown): HistoryCall {
  // An interrupted delete could leave an entry without its call. Its request can still be brought back.
  const call = decode(
    callSchema,
    saved ?? {
      dialect: entry.draft.dialect,
      request: entry.draft.body,
      startedAt: entry.at / 1000,
      requestHeaders: [],
      responseHeaders: [],
      chunks: [],
      times: [],
      filledIn: [],
      end: { how: 'broken', cause: 'The reply was not stored.' },
    },
  );
  const { dialect, url, request, requestHeaders, startedAt } = call;
  const reader = new ExchangeReader({ protocol: dialect, url, request, requestHeaders, startedAt });
  if (call.status) reader.head(call.status, call.responseHeaders);
  for (const [position, chunk] of call.chunks.entries()) reader.push(chunk, call.times[position]);
  reader.end(call.end.how, call.end.at, call.end.cause);
  const note = { id: entry.id, draft: entry.draft, tokenizer: entry.tokenizerName };
  const line = historyCallOf(CONVERSATION_PREFIX + entry.conversation, note, reader.exchange, call.end);
  return { ...line, filledIn: [writeFilledIn(call.filledIn)] };
}

/**
 * Turns history 1 into recording lines. A call is removed only once its line is stored, and storing it again changes
 * nothing, so this can be interrupted or run in two tabs at once. What cannot be read stays, and is reported.
 */
export async function migrateHistory(): Promise<void> {
  const problems: string[] = [];
  for (const key of await keys(entries)) {
    const entry = await get(key, entries);
    if (entry === undefined) continue;
    try {
      await storeNewCall(convert(decode(entrySchema, entry), await get(key, calls)));
      await del(key, entries);
      await del(key, calls);
    } catch (error) {
      problems.push(errorText(error));
    }
  }
  if (problems.length)
    throw new Error(
      `${count(problems.length, 'older call')} could not be converted. Nothing was removed. ${problems[0]}`,
    );
}
