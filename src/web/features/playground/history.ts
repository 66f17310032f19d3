import { create } from 'zustand';
import {
  entryOf,
  type HistoryCall,
  type HistoryEntry,
  historyCallsIn,
  oldestFirst,
} from '../../../core/recordings/history';
import { errorText } from '../../../core/support/words';
import { api, json } from '../../data/api';
import { hasServer } from '../../data/environment';
import { deleteCall, storeCall, storedCalls } from './browser-store';

/** `line` is there for a call that this browser holds. Any other is in one of the server's recordings. */
export type ListedCall = HistoryEntry & { line?: string };

interface HistoryState {
  /** Oldest first. */
  entries: ListedCall[];
  storageProblem?: string;
  serverProblem?: string;
}

export const useHistory = create<HistoryState>(() => ({ entries: [] }));

/** Reports a failure of the browser's storage rather than throwing it, since sending must go on. */
export const withStorage = <T>(work: () => Promise<T>) =>
  work().catch((error: unknown) => {
    useHistory.setState({ storageProblem: `This browser's draft and history may be incomplete: ${errorText(error)}` });
    return undefined;
  });

export function reportServerProblem(error: unknown): undefined {
  useHistory.setState({ serverProblem: `The history may be out of date. ${errorText(error)}` });
}

/** Calls that the browser refused to store, which last until the page is closed. */
const unstored = new Map<string, ListedCall>();

export async function keepInBrowser(call: HistoryCall): Promise<void> {
  const { id } = call.playground;
  if (await withStorage(() => storeCall(call).then(() => true))) unstored.delete(id);
  else unstored.set(id, { ...entryOf(call), line: JSON.stringify(call) });
}

export async function refreshHistory(): Promise<ListedCall[]> {
  const known = useHistory.getState().entries.filter(({ line, outcome }) => !line && outcome !== 'pending');
  const [local = [], served] = await Promise.all([
    withStorage(storedCalls),
    hasServer ? json(api.history.$get()).catch(reportServerProblem) : [],
  ]);
  const all = [...local.map(({ entry, line }) => ({ ...entry, line })), ...unstored.values(), ...(served ?? known)];
  const entries = [...new Map(all.map((entry) => [entry.id, entry])).values()].sort(oldestFirst);
  useHistory.setState(served ? { entries, serverProblem: undefined } : { entries });
  return entries;
}

export async function forget({ id, line }: ListedCall): Promise<void> {
  if (!line) await api.history[':id'].$delete({ param: { id } });
  unstored.delete(id);
  await withStorage(() => deleteCall(id));
}

/** Undoes `forget`. */
export async function bringBack({ id, line }: ListedCall): Promise<void> {
  if (line) await Promise.all(historyCallsIn(line).map(keepInBrowser));
  else await api.history[':id'].restore.$post({ param: { id } });
}

/** The calls of some entries of one conversation, in their order. */
export async function callsOf(entries: ListedCall[]): Promise<HistoryCall[]> {
  const first = entries.find(({ line }) => !line);
  const query = first && { conversation: first.conversation, since: first.at };
  const served = query ? await (await api.history.calls.$get({ query })).text() : '';
  const calls = historyCallsIn([...entries.flatMap(({ line }) => line ?? []), served].join('\n'));
  return entries.flatMap(({ id }) => calls.find(({ playground }) => playground.id === id) ?? []);
}
