import { unpackTrace } from '../../core/recordings/lazy-wire';
import type { Reader } from './reader.worker';
import { connectWorker } from './worker';

export const { remote: reader } = connectWorker<Reader>(
  new Worker(new URL('./reader.worker.ts', import.meta.url), { type: 'module' }),
  'The trace reader',
);

export const readTrace = async (...args: Parameters<Reader['loadTrace']>) =>
  unpackTrace(await reader.loadTrace(...args));
