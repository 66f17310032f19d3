import { type Preferences, usePreferences } from './preferences';

/** Choices that are not names to look up. */
export const BUNDLED = 'bundled:';
export const IDS_ONLY = 'none:';
/** Followed by the table's digest, a slash and the file's name. */
export const FROM_FILE = 'file:';

const keyOf = (runId: string, model: string) => JSON.stringify([runId, model]);

/** The first release chose for a model in every run. That cannot hold for no model, and it did not keep files. */
function choiceForModel({ tokenizerChoices }: Preferences, model: string): string | undefined {
  const choice = model && Object.hasOwn(tokenizerChoices, model) ? tokenizerChoices[model] : undefined;
  return choice?.startsWith(FROM_FILE) ? undefined : choice;
}

/** `model` is the name that the trace asks for, and is empty if it names none. */
export const chosenTokenizer = (runId: string, model: string, preferences = usePreferences.getState()) =>
  preferences.runTokenizers[keyOf(runId, model)] ?? choiceForModel(preferences, model);

export const useChosenTokenizer = (runId: string, model: string) =>
  usePreferences((preferences) => chosenTokenizer(runId, model, preferences));

export const isChosen = (choice: string) => Object.values(usePreferences.getState().runTokenizers).includes(choice);

/** Undefined goes back to finding the tokenizer by name. */
export function saveChoice(runId: string, model: string, choice: string | undefined): void {
  const key = keyOf(runId, model);
  const { runTokenizers, tokenizerChoices } = usePreferences.getState();
  const { [key]: _earlier, ...otherRuns } = runTokenizers;
  const { [model]: _forModel, ...otherModels } = tokenizerChoices;
  usePreferences.setState(
    choice
      ? { runTokenizers: { ...otherRuns, [key]: choice } }
      : { runTokenizers: otherRuns, tokenizerChoices: otherModels },
  );
}
