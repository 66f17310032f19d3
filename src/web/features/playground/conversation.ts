import { create } from 'zustand';
import { urlOf } from '../../../core/links/url-schema';
import { protocolOf } from '../../../core/protocols';
import { CONVERSATION_PREFIX, draftOf, type HistoryCall } from '../../../core/recordings/history';
import type { Draft } from '../../../core/recordings/line';
import { RecordedTrace } from '../../../core/recordings/recorded-trace';
import { newId } from '../../../core/support/ids';
import { once } from '../../../core/support/once';
import { ellipsis } from '../../../core/support/words';
import type { Vocabulary } from '../../../core/tokenizer/vocabulary';
import { branchThrough } from '../../../core/trace/graph';
import { emptyTrace, type ModelCall, type Trace } from '../../../core/trace/trace';
import { setTypos, typosOf, useTypos } from '../../components/request/typos';
import { deselect, selectAddress, startOfReply } from '../../components/trace/selection';
import { RECORDED } from '../../data/upstreams';
import { currentUrl, navigate } from '../../data/url';
import { createUndo } from '../../ui/undo';
import { loadDraft, saveDraft } from './browser-store';
import { blankDraft, changeDraft, FORM, replaceDraft, useDraft } from './draft';
import {
  bringBack,
  callsOf,
  forget,
  type ListedCall,
  refreshHistory,
  reportServerProblem,
  useHistory,
  withStorage,
} from './history';
import { migrateHistory } from './migrate-history';

/** A call of the conversation, and where it is in the graph. */
export interface ShownCall {
  entry: ListedCall;
  line: HistoryCall;
  draft: Draft;
  call?: ModelCall;
  replies: number[];
}

interface ConversationState {
  /** Every call since the last New, in one graph. Its id names the conversation. */
  trace: Trace;
  calls: ShownCall[];
  /** The graph with the reply in flight added, and how to stop it. */
  inFlight?: { preview: Trace; stop(): void };
  /** The call shown as current: the last one sent, or one picked in the history. */
  current?: ShownCall;
  /** Finds the messages in a prompt whose server gave only its ids. */
  vocabulary?: Vocabulary;
}

const PENDING_POLL_MS = 500;
const RESTORE_WAIT_MS = 1500;

const emptyConversation = (id = CONVERSATION_PREFIX + newId()) => ({
  trace: emptyTrace(id),
  calls: [],
  inFlight: undefined,
  current: undefined,
});

export const useConversation = create<ConversationState>(() => emptyConversation());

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
  useConversation.setState(emptyConversation());
  const { pasted, capture } = useDraft.getState().draft;
  // A pasted command is sent with nothing added, which is not what the user had chosen for other requests.
  changeDraft({ pasted: undefined, capture: pasted && capture.mode === 'off' ? pasted.earlierCapture : capture });
  if (!keepDraft) {
    const { body, dialect } = useDraft.getState().draft;
    const { form } = protocolOf(dialect);
    const { [form?.systemField ?? 'system']: _system, previous_response_id: _previous, ...settings } = body;
    const blank = form ? { [form.messagesField]: blankDraft().body.messages } : { prompt: '' };
    changeDraft({ body: { ...settings, ...blank } }, 'Started a new conversation. Earlier calls are in History.');
  }
  navigate(urlOf('playground'), 'replace');
}

/** What was last read, so that a new call costs only its own reading. */
let graph: { recorded: RecordedTrace; vocabulary?: Vocabulary; calls: ShownCall[] } | undefined;

async function readGraph(conversation: string): Promise<Pick<ConversationState, 'trace' | 'calls'>> {
  const entries = useHistory
    .getState()
    .entries.filter((entry) => entry.conversation === conversation && entry.outcome !== 'pending');
  const isSame = (a: ListedCall, b: ListedCall | undefined) => a.id === b?.id && a.at === b.at;
  const known = graph?.calls ?? [];
  const lineFor = (entry: ListedCall) => known.find((call) => isSame(call.entry, entry))?.line;
  const fetched = await callsOf(entries.filter((entry) => !lineFor(entry)));

  const { vocabulary } = useConversation.getState();
  const onlyGrew = known.every(({ entry }, position) => isSame(entry, entries[position]));
  if (graph?.recorded.trace.id !== conversation || graph.vocabulary !== vocabulary || !onlyGrew)
    graph = { recorded: new RecordedTrace(conversation, { vocabulary }), vocabulary, calls: [] };
  const { recorded, calls } = graph;
  for (const entry of entries.slice(calls.length)) {
    const line = lineFor(entry) ?? fetched.find(({ playground }) => playground.id === entry.id);
    if (!line) continue;
    const earlier = recorded.trace.calls.length;
    const replies = recorded.read(line);
    calls.push({ entry, line, draft: draftOf(line), call: recorded.trace.calls[earlier], replies });
  }
  // A failed call has its own notice here, and does not make the conversation a failed rollout.
  return { trace: { ...recorded.trace, ok: true, errors: [], stopCondition: undefined }, calls: [...calls] };
}

let reading: Promise<unknown> = Promise.resolve();

/**
 * Shows a conversation as the history now has it, with the call `pick` names as current, or else the last.
 * Gives false, changing nothing, if it cannot be read or if another was started or a call was sent meanwhile.
 */
function show(
  conversation: string,
  pick: (calls: ShownCall[]) => string | undefined,
  endsCall = false,
): Promise<boolean> {
  const before = useConversation.getState().trace.id;
  const showing = reading.then(async () => {
    const read = await readGraph(conversation).catch(reportServerProblem);
    const { trace, inFlight } = useConversation.getState();
    if (trace.id !== before || (inFlight && !endsCall)) return false;
    const id = read && pick(read.calls);
    const current = read?.calls.find(({ entry }) => entry.id === id) ?? read?.calls.at(-1);
    useConversation.setState({ inFlight: undefined, ...(read && { ...read, current }) });
    return read !== undefined;
  });
  reading = showing;
  return showing;
}

/** Replaces the preview of a call with the call as it was recorded. */
export const showSent = async (conversation: string, id: string) =>
  useConversation.getState().trace.id === conversation && show(conversation, () => id, true);

function showCurrentReply(): void {
  const { trace, current } = useConversation.getState();
  showReply(trace, current?.replies[0]);
}

export async function reopen({ conversation, id }: ListedCall): Promise<void> {
  if (!(await show(conversation, () => id))) return;
  const { current } = useConversation.getState();
  if (current?.entry.id === id)
    replaceDraft({ pasted: undefined, ...current.draft }, 'Loaded a request from the history.');
  showCurrentReply();
}

let pendingTimer: ReturnType<typeof setTimeout> | undefined;

/** Catches up with what was deleted, with other tabs, and with a call that a reload cut short. */
export async function syncHistory(): Promise<void> {
  const entries = await refreshHistory();
  clearTimeout(pendingTimer);
  const { trace, calls, inFlight } = useConversation.getState();
  if (inFlight) return;
  if (entries.some(({ outcome }) => outcome === 'pending')) pendingTimer = setTimeout(syncHistory, PENDING_POLL_MS);
  const own = entries.filter(({ conversation, outcome }) => conversation === trace.id && outcome !== 'pending');
  if (own.length === calls.length && own.every(({ id }, position) => calls[position]?.entry.id === id)) return;
  const keepsCurrent = own.length < calls.length;
  const shown = await show(trace.id, () => (keepsCurrent ? useConversation.getState().current?.entry.id : undefined));
  // The nodes may have new numbers. After a reload the URL's selection still holds.
  if (shown && calls.length) showCurrentReply();
}

export const historyUndo = createUndo();

export async function deleteEntry(entry: ListedCall): Promise<void> {
  try {
    await forget(entry);
  } catch (error) {
    return reportServerProblem(error);
  }
  historyUndo.offer(`Deleted "${ellipsis(entry.asked || '(no text)', 40)}".`, () => bringBack(entry).then(syncHistory));
  await syncHistory();
}

export function readWith(vocabulary: Vocabulary): void {
  const state = useConversation.getState();
  if (vocabulary === state.vocabulary) return;
  useConversation.setState({ vocabulary });
  if (
    state.trace.nodes.some(({ provenance }) => provenance?.promptIds === 'recorded' && provenance.spans === 'unknown')
  )
    void show(state.trace.id, () => useConversation.getState().current?.entry.id);
}

async function restore(): Promise<void> {
  await withStorage(migrateHistory);
  const saved = await withStorage(loadDraft);
  if (saved) {
    useDraft.setState({ draft: saved.draft, typed: saved.typed });
    setTypos(FORM, saved.typos ?? []);
    useConversation.setState(emptyConversation(saved.conversation));
  }
  // The first look reads every recording, which can take a while. The form need not wait for that.
  await Promise.race([syncHistory(), new Promise((resolve) => setTimeout(resolve, RESTORE_WAIT_MS))]);
  window.addEventListener('focus', syncHistory);
  const save = () => {
    const { draft, typed } = useDraft.getState();
    const conversation = useConversation.getState().trace.id;
    void withStorage(() => saveDraft({ draft, typed, typos: typosOf(FORM), conversation }));
  };
  useTypos.subscribe(() => isOnScreen() && save());
  useDraft.subscribe((now, before) => (now.draft !== before.draft || now.typed !== before.typed) && save());
  useConversation.subscribe(
    (now, before) => (now.trace.id !== before.trace.id || !now.inFlight !== !before.inFlight) && save(),
  );
}

/** Settles once the last visit's draft and graph are back. */
export const restored = once(restore);

export const isRecorded = ({ draft }: ShownCall) => draft.upstream === RECORDED;
