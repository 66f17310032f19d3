import { createStore, delMany, get, keys, set, update, values } from 'idb-keyval';
import * as z from 'zod/mini';
import { CONVERSATION_PREFIX, entryOf, entrySchema, type HistoryCall } from '../../../core/recordings/history';
import { draftSchema } from '../../../core/recordings/line';
import { decode } from '../../../core/support/decode';
import { newId } from '../../../core/support/ids';

// IndexedDB rather than localStorage, which one image or one long reply would fill. Each opens on first use.
const drafts = createStore('tokenloupe-draft', 'draft');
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

/** The draft that was edited last, in any tab. A new tab starts from it. */
const LATEST = 'draft';
/** In sessionStorage: the key of this tab's own draft. */
const OWN = 'tokenloupe.draft';
const UNUSED_DRAFT_MS = 30 * 24 * 3600 * 1000;

/** New at each load, because a duplicated tab starts with a copy of its original's sessionStorage. */
const ownKey = `${Date.now()}:${newId()}`;

export async function saveDraft(saved: SavedDraft): Promise<void> {
  const value = { version: 1, ...saved, conversation: saved.conversation.slice(CONVERSATION_PREFIX.length) };
  await Promise.all([set(ownKey, value, drafts), set(LATEST, value, drafts)]);
  sessionStorage.setItem(OWN, ownKey);
}

/** This tab's draft from before a reload, or else the latest. From here on it is the tab's own. */
export async function loadDraft(isReload = false): Promise<SavedDraft | undefined> {
  const earlierKey = sessionStorage.getItem(OWN);
  const value = (earlierKey && (await get(earlierKey, drafts))) ?? (await get(LATEST, drafts));
  const saved = decode(z.optional(savedDraftSchema), value, 'draft');
  if (!saved) return undefined;
  await set(ownKey, saved, drafts);
  sessionStorage.setItem(OWN, ownKey);
  const isSpare = (key: string) =>
    key !== ownKey && ((isReload && key === earlierKey) || Number.parseInt(key, 10) < Date.now() - UNUSED_DRAFT_MS);
  await delMany((await keys<string>(drafts)).filter(isSpare), drafts);
  return { ...saved, conversation: CONVERSATION_PREFIX + saved.conversation };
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
