import { create } from 'zustand';
import type { Capture } from '../../../core/engines/capture';
import type { Draft } from '../../../core/recordings/line';
import { parseExactly } from '../../../core/support/big-integers';
import { isObject, type JsonObject, type JsonPath, setIn } from '../../../core/support/json';
import { errorText } from '../../../core/support/words';

interface DraftState {
  /** The form and the JSON editor both edit its `body`, so fields they do not know survive. */
  draft: Draft;
  /** The JSON editor's text as typed, kept until the form changes the body. It may be invalid. */
  typed?: string;

  /** Explains a change that was made for the user, with the draft as it was before. */
  notice?: { text: string; before?: Draft };
}

export const newSeed = () => Math.floor(Math.random() * 2 ** 31);

export const blankDraft = (): Draft => ({
  dialect: 'chat',
  body: { messages: [{ role: 'user', content: '' }], stream: true },
  capture: { mode: 'tokens', alternatives: 5, trainingMetadata: false, seed: newSeed() },
});

export const useDraft = create<DraftState>(() => ({ draft: blankDraft() }));

export function changeDraft(change: Partial<Draft>, notice?: string): void {
  useDraft.setState(({ draft, typed, notice: shown }) => ({
    draft: { ...draft, ...change },
    typed: change.body ? undefined : typed,
    // Undo would throw away whatever was edited after the change it is for.
    notice: notice ? { text: notice, before: draft } : change.body ? undefined : shown,
  }));
}

export const changeCapture = (change: Partial<Capture>) =>
  changeDraft({ capture: { ...useDraft.getState().draft.capture, ...change } });

/** Undefined removes the field, which is how a sampling value becomes unset. */
export const setField = (path: JsonPath, value: unknown) =>
  changeDraft({ body: setIn(useDraft.getState().draft.body, path, value) });

export function parseBody(text: string): JsonObject {
  const body = parseExactly(text);
  if (!isObject(body)) throw new Error('a request is a JSON object');
  return body;
}

export function problemInTyped(typed: string | undefined): string | undefined {
  try {
    if (typed !== undefined) parseBody(typed);
    return undefined;
  } catch (error) {
    return errorText(error);
  }
}

export function typeBody(text: string): void {
  if (!problemInTyped(text)) changeDraft({ body: parseBody(text) });
  useDraft.setState({ typed: text });
}
