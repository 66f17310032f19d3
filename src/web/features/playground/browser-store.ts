import { createStore, set, update, values } from 'idb-keyval';
import * as z from 'zod/mini';
import { CONVERSATION_PREFIX, entryOf, entrySchema, type HistoryCall } from '../../../core/recordings/history';
import { draftSchema } from '../../../core/recordings/line';
import { decode } from '../../../core/support/decode';
import { tabDraft } from '../../data/tab-draft';

// IndexedDB rather than localStorage, which one image or one long reply would fill. Each opens on first use.
const drafts = tabDraft(createStore('tokenloupe-draft', 'draft'), 'tokenloupe.draft');
const lines = createStore('tokenloupe-recording', 'lines');

const savedDraftSchema = z.object({
  version: z.literal(1),
  draft: draftSchema,
  typed: z.optional(z.string()),
  typos: z.optional(z.array(z.object({ form: z.string(), label: z.string(), text: z.string(), problem: z.string() }))),
  /** The trace's id without its prefix. */
  conversation: z.string(),
});
type SavedDraft = Omit<z.infer<typeof savedDraftSchema>, 'version'>;

export const saveDraft = (saved: SavedDraft) =>
  drafts.save({ version: 1, ...saved, conversation: saved.conversation.slice(CONVERSATION_PREFIX.length) });

export async function loadDraft(): Promise<SavedDraft | undefined> {
  const saved = decode(z.optional(savedDraftSchema), await drafts.load(), 'draft');
  return saved && { ...saved, conversation: CONVERSATION_PREFIX + saved.conversation };
}

/** A recording line, with its entry so that the list need not read every reply. Null marks a deleted call. */
const storedSchema = z.nullable(z.object({ entry: entrySchema, line: z.string() }));
const stored = (call: HistoryCall) => ({ entry: entryOf(call), line: JSON.stringify(call) });

export const storeCall = (call: HistoryCall) => set(call.playground.id, stored(call), lines);

/** Leaves a call that is already there, or that was deleted, as it is. */
export function storeNewCall(call: HistoryCall): Promise<void> {
  const value = stored(call);
  return update(call.playground.id, (present) => (present === undefined ? value : present), lines);
}

/** The mark stays, so that a tab that is still migrating cannot bring the call back. */
export const deleteCall = (id: string) => set(id, null, lines);

export const storedCalls = async () => (await values(lines)).flatMap((value) => decode(storedSchema, value) ?? []);
