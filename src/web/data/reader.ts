import { wrap } from 'comlink';
import type { Reader } from './reader.worker';

export const reader = wrap<Reader>(new Worker(new URL('./reader.worker.ts', import.meta.url), { type: 'module' }));
