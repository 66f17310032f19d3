import { create } from 'zustand';
import { persist } from 'zustand/middleware';

interface Preferences {
  markSpaces: boolean;
  markdown: boolean;
  /** The tokenizer chosen in the page, by the name that a run or model asked for. */
  tokenizerChoices: Record<string, string>;
}

export const usePreferences = create<Preferences>()(
  persist((): Preferences => ({ markSpaces: false, markdown: false, tokenizerChoices: {} }), {
    name: 'tokenloupe.preferences',
    version: 1,
  }),
);

export function togglePreference(name: 'markSpaces' | 'markdown'): void {
  usePreferences.setState((state) => ({ [name]: !state[name] }));
}
