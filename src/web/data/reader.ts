import { wrap } from 'comlink';
import { create } from 'zustand';
import { missingCode } from '../ui/missing-code';
import type { Reader } from './reader.worker';

const worker = new Worker(new URL('./reader.worker.ts', import.meta.url), { type: 'module' });

export const reader = wrap<Reader>(worker);

/** Calls to a worker that never loaded wait for ever, so nothing else would tell. */
export const useReaderFailure = create<{ error?: Error }>(() => ({}));

worker.addEventListener('error', (event) => {
  // An exception in a running worker is an ErrorEvent; a failed load is a bare Event.
  if (!(event instanceof ErrorEvent)) useReaderFailure.setState({ error: missingCode('The trace reader') });
});
