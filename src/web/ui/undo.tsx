import { X } from 'lucide-react';
import { createStore, useStore } from 'zustand';
import { errorText } from '../../core/support/words';
import { Button, IconButton } from './controls';
import { Notice } from './feedback';

interface Offer {
  text: string;
  undo(): unknown;
}

/** What can be taken back in one pane, newest first. An undo that fails stays on offer, with its cause. */
export function createUndo() {
  const store = createStore<{ offers: Offer[]; isBusy?: boolean; problem?: string }>(() => ({ offers: [] }));
  return {
    store,
    offer: (text: string, undo: () => unknown) =>
      store.setState(({ offers }) => ({ offers: [{ text, undo }, ...offers], problem: undefined })),
    clear: () => store.setState({ offers: [], problem: undefined }),
    async undoLast(): Promise<void> {
      const { offers, isBusy } = store.getState();
      const [last] = offers;
      if (!last || isBusy) return;
      store.setState({ isBusy: true, problem: undefined });
      try {
        await last.undo();
        store.setState((now) => ({ offers: now.offers.filter((offer) => offer !== last), isBusy: false }));
      } catch (error) {
        store.setState({ isBusy: false, problem: errorText(error) });
      }
    },
  };
}
export type Undo = ReturnType<typeof createUndo>;

export function UndoNotice({ of: undo }: { of: Undo }) {
  const { offers, problem } = useStore(undo.store);
  if (!offers[0]) return null;
  const actions = (
    <>
      <Button once onClick={undo.undoLast}>
        Undo
      </Button>
      <IconButton once icon={X} label="Dismiss" onClick={undo.clear} />
    </>
  );
  return (
    <Notice tone={problem ? 'error' : 'info'} actions={actions}>
      {offers[0].text} {problem && `It could not be undone. ${problem}`}
    </Notice>
  );
}
