import { create } from 'zustand';
import { newId } from '../../../core/support/ids';
import { once } from '../../../core/support/once';
import { branchThrough } from '../../../core/trace/graph';
import { emptyTrace, type Trace } from '../../../core/trace/trace';
import { deselect, selectAddress, startOfReply } from '../../components/trace/selection';
import { RECORDED } from '../../data/upstreams';
import { currentUrl, navigate } from '../../data/url';
import { urlOf } from '../../data/url-schema';
import { blankDraft, changeDraft, useDraft } from './draft';
import { type HistoryEntry, loadSaved, rebuild, saveDraft, useHistory } from './history';

interface ConversationState {
  /** Every call since the last New, in one graph. Its id names the conversation. */
  trace: Trace;
  /** The graph with the reply in flight added, and how to stop it. */
  inFlight?: { preview: Trace; stop(): void };
  /** The call shown as current: the last one sent, or one picked in the history. */
  current?: { entry: HistoryEntry; replies: number[] };
}

export const useConversation = create<ConversationState>(() => ({ trace: emptyTrace(newId()) }));

/** The URL holds the selection, so a reply that ends while another page is open must leave it alone. */
const isOnScreen = () => currentUrl().page === 'playground';

export function showBranchOf(trace: Trace, node: number | undefined): void {
  if (isOnScreen()) deselect(node === undefined ? undefined : branchThrough(trace, node));
}

export function showReply(trace: Trace, node: number | undefined): void {
  if (node === undefined) showBranchOf(trace, trace.nodes.length ? trace.nodes.length - 1 : undefined);
  else if (isOnScreen()) selectAddress(startOfReply(trace, node), branchThrough(trace, node), 'replace');
}

/** Empties the graph. With `keepDraft` false the messages go too, but not the settings. */
export function startConversation(keepDraft = false): void {
  useConversation.getState().inFlight?.stop();
  useConversation.setState({ trace: emptyTrace(newId()), inFlight: undefined, current: undefined });
  if (!keepDraft) {
    const { system: _system, ...settings } = useDraft.getState().draft.body;
    changeDraft(
      { body: { ...settings, messages: blankDraft().body.messages } },
      'Started a new conversation. Earlier calls are in History.',
    );
  }
  navigate(urlOf('playground'), 'replace');
}

async function openConversation(conversation: string, entry: HistoryEntry | undefined): Promise<void> {
  const { trace, replies } = await rebuild(conversation);
  useConversation.setState({ trace, current: entry && { entry, replies: replies.get(entry.id) ?? [] } });
}

export async function reopen(entry: HistoryEntry): Promise<void> {
  await openConversation(entry.conversation, entry);
  changeDraft(entry.draft, 'Loaded a request from the history.');
  const { trace, current } = useConversation.getState();
  showReply(trace, current?.replies[0]);
}

async function restore(): Promise<void> {
  const saved = await loadSaved();
  if (saved) {
    useDraft.setState({ draft: saved.draft, typed: saved.typed });
    await openConversation(
      saved.conversation,
      useHistory.getState().entries.find((entry) => entry.conversation === saved.conversation),
    );
  }
  const save = () => {
    const { draft, typed } = useDraft.getState();
    void saveDraft({ draft, typed, conversation: useConversation.getState().trace.id });
  };
  useDraft.subscribe((now, before) => (now.draft !== before.draft || now.typed !== before.typed) && save());
  useConversation.subscribe((now, before) => now.trace !== before.trace && save());
}

/** Settles once the last visit's draft and graph are back. */
export const restored = once(restore);

export const isRecorded = (entry: HistoryEntry | undefined) => entry?.draft.upstream === RECORDED;
