import { proxy } from 'comlink';
import { exposeToParent } from '../worker';
import { openPath } from './open-path';

/** A run stays open for as long as the other thread holds its proxy. */
const open = async (...args: Parameters<typeof openPath>) => proxy(await openPath(...args));

export type RunWorker = typeof open;
exposeToParent(open);
