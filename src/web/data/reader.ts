import type { Reader } from './reader.worker';
import { connectWorker } from './worker';

export const { remote: reader } = connectWorker<Reader>(
  new Worker(new URL('./reader.worker.ts', import.meta.url), { type: 'module' }),
  'The trace reader',
);
