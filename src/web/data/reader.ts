import { once } from '../../core/support/once';
import type { Reader } from './reader.worker';
import { connectWorker } from './worker';

/** Started on first use. It holds every format, which the first page can do without. */
export const reader = once(
  () =>
    connectWorker<Reader>(
      new Worker(new URL('./reader.worker.ts', import.meta.url), { type: 'module' }),
      'The trace reader',
    ).remote,
);
