import { createContext } from 'react';
import { create } from 'zustand';
import { createJSONStorage, persist } from 'zustand/middleware';

/** Text in a box that cannot be read as a value. It is kept until it is fixed or discarded, and holds back Send. */
export interface Typo {
  form: string;
  label: string;
  text: string;
  problem: string;
}

/** The form of boxes outside any `FormName`, as in a dialog. Their typos go when they do. */
export const UNNAMED = '';

/** Names the form that the boxes inside belong to, so that their typos outlast them. */
export const FormName = createContext(UNNAMED);

export const useTypos = create<{ typos: Typo[] }>()(
  persist(() => ({ typos: [] as Typo[] }), {
    name: 'tokenloupe.typos',
    storage: createJSONStorage(() => sessionStorage),
    partialize: ({ typos }) => ({ typos: typos.filter(({ form }) => form !== UNNAMED) }),
  }),
);

export const typosOf = (form: string) => useTypos.getState().typos.filter((typo) => typo.form === form);

export const setTypos = (form: string, typos: Typo[]) =>
  useTypos.setState((state) => ({ typos: [...state.typos.filter((typo) => typo.form !== form), ...typos] }));

export function discardTypo({ form, label }: Pick<Typo, 'form' | 'label'>): void {
  const typos = typosOf(form);
  const others = typos.filter((typo) => typo.label !== label);
  if (others.length < typos.length) setTypos(form, others);
}

export const keepTypo = (typo: Typo) =>
  setTypos(typo.form, [typo, ...typosOf(typo.form).filter(({ label }) => label !== typo.label)]);

/** A typo in any of these forms, on screen or not. */
export const useTypo = (...forms: string[]) => useTypos(({ typos }) => typos.find(({ form }) => forms.includes(form)));
