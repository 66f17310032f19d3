import { create } from 'zustand';
import type { Capture } from '../../../core/engines/capture';
import type { Draft } from '../../../core/recordings/line';
import { type JsonPath, setIn } from '../../../core/support/json';
import { errorText } from '../../../core/support/words';
import { keepTypo, setTypos, typosOf } from '../../components/request/typos';
import { createUndo } from '../../ui/undo';
import { parseBody } from './parse-body';

interface DraftState {
  /** The form and the JSON editor both edit its `body`, so fields they do not know survive. */
  draft: Draft;
  /** The JSON editor's text as typed. If it can be read, it is kept only until the form changes the body. */
  typed?: string;
  /** Why something that was asked for was not done. */
  refusal?: string;
}

/** The name under which the form's typos are kept. */
export const FORM = 'playground';

export const newSeed = () => Math.floor(Math.random() * 2 ** 31);

export const blankDraft = (): Draft => ({
  dialect: 'chat',
  body: { messages: [{ role: 'user', content: '' }], stream: true },
  capture: { mode: 'tokens', alternatives: 5, trainingMetadata: false, seed: newSeed() },
});

export const useDraft = create<DraftState>(() => ({ draft: blankDraft() }));

/** The changes that were made for the user, each with its explanation. */
export const draftUndo = createUndo();

export function changeDraft(change: Partial<Draft>, notice?: string): void {
  const { draft, typed } = useDraft.getState();
  const keepsTyped = !change.body || (!notice && problemInTyped(typed) !== undefined);
  useDraft.setState({ draft: { ...draft, ...change }, typed: keepsTyped ? typed : undefined, refusal: undefined });
  const typos = typosOf(FORM);
  if (notice)
    draftUndo.offer(notice, () => {
      useDraft.setState({ draft, typed });
      for (const typo of typos) keepTypo(typo);
    });
  // Undo would throw away whatever was edited after the change it is for.
  else if (change.body) draftUndo.clear();
}

/** Loads another request, to which the typos in this one do not belong. */
export function replaceDraft(change: Partial<Draft>, notice?: string): void {
  changeDraft(change, notice);
  setTypos(FORM, []);
}

/** Model names belong to a server, so the next one starts from its own first model. */
export function changeServer(upstream: string): void {
  const { model: _model, ...body } = useDraft.getState().draft.body;
  changeDraft({ upstream, body });
}

export const changeCapture = (change: Partial<Capture>) =>
  changeDraft({ capture: { ...useDraft.getState().draft.capture, ...change } });

/** Undefined removes the field, which is how a sampling value becomes unset. */
export const setField = (path: JsonPath, value: unknown) =>
  changeDraft({ body: setIn(useDraft.getState().draft.body, path, value) });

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
  else draftUndo.clear();
  useDraft.setState({ typed: text });
}
