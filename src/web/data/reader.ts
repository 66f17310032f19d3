import { once } from '../../core/support/once';
import type { Reader } from './reader.worker';
import { connectWorker } from './worker';

/** Started on first use. A page that shows only served runs never needs it, nor the formats and rules that it holds. */
export const reader = once(
  () =>
    connectWorker<Reader>(
      new Worker(new URL('./reader.worker.ts', import.meta.url), { type: 'module' }),
      'The trace reader',
    ).remote,
);
