import { createStore, del, get, set, values } from 'idb-keyval';
import { create } from 'zustand';
import { type Ending, type Exchange, ExchangeReader } from '../../../core/protocols/exchange';
import { commitExchange, turnsOf } from '../../../core/protocols/turns';
import { errorText } from '../../../core/support/words';
import { emptyTrace, type Trace } from '../../../core/trace/trace';
import type { Turn } from '../../../core/trace/turn';
import type { Draft } from './draft';

/** One sent request as it is kept in the browser: the bytes of the wire, which any later version can read again. */
export interface SavedCall
  extends Pick<
    Exchange,
    'dialect' | 'url' | 'request' | 'requestHeaders' | 'startedAt' | 'status' | 'responseHeaders' | 'chunks'
  > {
  /** When each chunk arrived, in milliseconds. */
  times: number[];
  end: Ending;
  /** What other routes of the server added to each choice. */
  filledIn: Pick<Turn, 'prompt' | 'completion'>[];
}

export interface HistoryEntry {
  version: 1;
  id: string;
  conversation: string;
  at: number;
  draft: Draft;
  outcome: Exchange['outcome'] | 'refused';
  /** The start of the last message, and of the reply or error. */
  asked: string;
  answered: string;
  tokenizerName?: string;
}

interface SavedDraft {
  version: 1;
  draft: Draft;
  typed?: string;
  conversation: string;
}

// IndexedDB rather than localStorage, which one image or one long reply would fill.
const entries = createStore('tokenloupe-history', 'entries');
const calls = createStore('tokenloupe-calls', 'calls');
const drafts = createStore('tokenloupe-draft', 'draft');

/** Newest first. `problem` says why the browser would not store something. */
export const useHistory = create<{ entries: HistoryEntry[]; problem?: string }>(() => ({ entries: [] }));

async function stored<T>(work: () => Promise<T>): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    useHistory.setState({
      problem: `This browser's storage failed, so drafts and history may not survive a reload: ${errorText(error)}`,
    });
    return undefined;
  }
}

export const saveDraft = (saved: Omit<SavedDraft, 'version'>) =>
  stored(() => set('draft', { version: 1, ...saved }, drafts));

export async function loadSaved(): Promise<SavedDraft | undefined> {
  const all = (await stored(() => values<HistoryEntry>(entries))) ?? [];
  useHistory.setState({ entries: all.sort((a, b) => b.at - a.at) });
  return stored(() => get<SavedDraft>('draft', drafts));
}

export async function remember(entry: HistoryEntry, call: SavedCall): Promise<void> {
  await stored(() => set(entry.id, call, calls).then(() => set(entry.id, entry, entries)));
  useHistory.setState((history) => ({ entries: [entry, ...history.entries] }));
}

export async function forget(ids: string[]): Promise<void> {
  await stored(() => Promise.all(ids.flatMap((id) => [del(id, entries), del(id, calls)])));
  useHistory.setState((history) => ({ entries: history.entries.filter((entry) => !ids.includes(entry.id)) }));
}

/** A conversation's calls in order, read again as they first arrived. */
async function* callsOf(conversation: string) {
  const own = useHistory.getState().entries.filter((entry) => entry.conversation === conversation);
  for (const entry of own.reverse()) {
    const call = await stored(() => get<SavedCall>(entry.id, calls));
    if (!call) continue;
    const { dialect, url, request, requestHeaders, startedAt, status, responseHeaders, chunks, times, end, filledIn } =
      call;
    const reader = new ExchangeReader({ dialect, url, request, requestHeaders, startedAt });
    if (status) reader.head(status, responseHeaders);
    for (const [position, chunk] of chunks.entries()) reader.push(chunk, times[position]);
    reader.end(end.how, end.at, end.cause);
    const turns = turnsOf(reader).map((turn, choice) => ({
      ...turn,
      prompt: filledIn[choice]?.prompt,
      completion: filledIn[choice]?.completion ?? turn.completion,
    }));
    yield { entry, exchange: reader.exchange, turns, end };
  }
}

/** Builds a conversation's graph again. Gives each entry's reply nodes too. */
export async function rebuild(conversation: string): Promise<{ trace: Trace; replies: Map<string, number[]> }> {
  let trace = emptyTrace(conversation);
  const replies = new Map<string, number[]>();
  for await (const { entry, exchange, turns } of callsOf(conversation)) {
    const committed = commitExchange(trace, exchange, turns);
    trace = committed.trace;
    replies.set(entry.id, committed.replies);
  }
  return { trace, replies };
}

/** The conversation as a recording with the same nodes. The proxy's own may lack calls, or what exact mode recovered. */
export async function asRecording({ id, calls: { length } }: Trace): Promise<string> {
  const { RecordedTrace } = await import('../../../core/recordings/recorded-trace');
  const recorded = new RecordedTrace(id);
  const lines: string[] = [];
  for await (const { entry, exchange, turns, end } of callsOf(id)) {
    const proxy = {
      upstream: entry.draft.upstream ?? '',
      tokenizer: entry.tokenizerName,
      attempt: 0,
      bridged: false,
      added: [],
      notes: [],
    };
    const { json, accept } = recorded.write({
      exchange: { ...exchange, proxy },
      request: JSON.stringify(exchange.request),
      turns,
      end,
      redact: String,
    });
    lines.push(json);
    accept();
  }
  if (recorded.trace.calls.length !== length)
    throw new Error(
      "Some of this conversation's calls are no longer in the history. Reload the page, or open its recording.",
    );
  return lines.join('\n');
}
