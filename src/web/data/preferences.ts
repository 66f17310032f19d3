import { create } from 'zustand';
import { persist } from 'zustand/middleware';

export interface Preferences {
  markSpaces: boolean;
  markdown: boolean;
  /** The label that one key gives. */
  label: string;
  /** The tokenizer chosen in the page, by run and model. */
  runTokenizers: Record<string, string>;
  /** By model alone, as the first release stored them. None is added. */
  tokenizerChoices: Record<string, string>;
}

export const usePreferences = create<Preferences>()(
  persist(
    (): Preferences => ({
      markSpaces: false,
      markdown: false,
      label: 'flagged',
      runTokenizers: {},
      tokenizerChoices: {},
    }),
    {
      name: 'tokenloupe.preferences',
      version: 1,
    },
  ),
);

// Each tab writes all the preferences, so it must first have what the others wrote.
globalThis.addEventListener?.('storage', () => void usePreferences.persist.rehydrate());

export function togglePreference(name: 'markSpaces' | 'markdown'): void {
  usePreferences.setState((state) => ({ [name]: !state[name] }));
}
