import * as z from 'zod/mini';
import { readConversationOrNothing } from '../protocols/turns';
import { decode } from '../support/decode';
import { parseJson } from '../support/json';
import { ellipsis } from '../support/words';
import type { Ending, Exchange } from '../trace/exchange';
import { type Message, messageText } from '../trace/message';
import { readFilledIn } from './filled-in';
import {
  draftSchema,
  type ExchangeLine,
  lineSchema,
  type PlaygroundNote,
  type RecordingLine,
  SHARED_TEXTS,
  type Texts,
} from './line';
import { lineOf, RecordedTrace, textsOf } from './recorded-trace';
import { readText, storeText } from './stored-text';

/** A conversation is the recorded trace whose id starts so. It goes on across launches, and so across recordings. */
export const CONVERSATION_PREFIX = 'playground-';

/** Tells the proxy that the body is `{ playground, request }`, of which only `request` goes to the upstream. */
export const PLAYGROUND_HEADER = 'x-tokenloupe-playground';

/** A playground call as a recording line that copies from no other. */
export type HistoryCall = ExchangeLine & Required<Pick<ExchangeLine, 'playground'>>;

export const isHistoryCall = (line: RecordingLine): line is HistoryCall =>
  line.type === 'exchange' && line.playground !== undefined;

/** The line of a call that no server recorded. */
export function historyCallOf(
  conversation: string,
  playground: PlaygroundNote,
  exchange: Exchange,
  end: Ending,
): HistoryCall {
  const proxy = { upstream: playground.draft.upstream ?? '', attempt: 1, bridged: false, added: [], notes: [] };
  const request = JSON.stringify(exchange.request);
  const line = lineOf(conversation, 0, {
    exchange: { ...exchange, proxy },
    request,
    turns: [],
    end,
    playground,
    redact: String,
  });
  if (!isHistoryCall(line)) throw new Error('The line has no draft.');
  return line;
}

/** What the History list shows of a call. */
export const entrySchema = z.object({
  id: z.string(),
  conversation: z.string(),
  /** When it ended, in epoch milliseconds. */
  at: z.number(),
  upstream: z.string(),
  dialect: z.string(),
  outcome: z.string(),
  /** The start of the last message, and of the reply or error. */
  asked: z.string(),
  answered: z.string(),
});
export type HistoryEntry = z.infer<typeof entrySchema>;

const endedAt = ({ startedAt = 0, end }: ExchangeLine) => Math.round(1000 * startedAt + (end?.at ?? 0));

/** The page and the server must agree on the order of calls, since it decides the numbers of the nodes. */
export const oldestFirst = (a: HistoryEntry, b: HistoryEntry) => a.at - b.at || (a.id < b.id ? -1 : 1);

export const recordOf = (calls: HistoryCall[]) =>
  calls.map((line, call) => JSON.stringify({ ...line, call })).join('\n');

export function draftOf({ playground, request = [] }: HistoryCall) {
  const text = readText(storeText(playground.draft, storeText(request)));
  return decode(draftSchema, parseJson(text), 'playground.draft');
}

/**
 * The playground's calls among one trace's lines. Of a call that was retried, only the last attempt counts.
 * A damaged line is left out, with those that copy from it; the recording's own page reports them.
 */
export function historyCallsIn(record: string): HistoryCall[] {
  const texts = new Map<number, Texts>();
  const calls = new Map<string, HistoryCall>();
  for (const json of record.split('\n')) {
    try {
      const line = decode(lineSchema, parseJson(json));
      if (line.type === 'tail') {
        [...calls.values()].find(({ call }) => call === line.call)?.response.push(line.text);
        continue;
      }
      const own = textsOf(line, texts);
      texts.set(line.call, own);
      const whole = Object.fromEntries(SHARED_TEXTS.map((name) => [name, [readText(own[name])]]));
      const call = { ...line, ...whole, base: undefined };
      if (!isHistoryCall(call)) continue;
      // Both throw if what they read is damaged.
      draftOf(call);
      readFilledIn(readText(own.filledIn));
      calls.set(call.playground.id, call);
    } catch {
      // Left out, as said above.
    }
  }
  return [...calls.values()];
}

function gistOf(message: Message | undefined): string {
  if (!message) return '';
  const toolCalls = message.toolCalls?.map((call) => `${call.name}()`).join(' ');
  return ellipsis(messageText(message).trim() || toolCalls || message.reasoning || '', 200);
}

export function entryOf(call: HistoryCall): HistoryEntry {
  const recorded = new RecordedTrace(call.trace);
  const [reply = -1] = recorded.read(call);
  const { exchange, error } = recorded.trace.calls[0] ?? {};
  const { dialect, body } = draftOf(call);
  return {
    id: call.playground.id,
    conversation: call.trace,
    at: endedAt(call),
    upstream: call.proxy.upstream,
    dialect,
    outcome: !call.end ? 'pending' : exchange?.refusal ? 'refused' : (exchange?.outcome ?? 'failed'),
    asked: gistOf(readConversationOrNothing(dialect, body).messages.at(-1)),
    answered: gistOf(recorded.trace.nodes[reply]?.message) || (error?.message ?? ''),
  };
}
