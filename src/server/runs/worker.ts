import { proxy } from 'comlink';
import { exposeToParent } from '../worker';
import { openIndex } from './open-index';

/** A run stays open for as long as the other thread holds its proxy. */
const open = async (...args: Parameters<typeof openIndex>) => proxy(await openIndex(...args));

export type RunWorker = typeof open;
exposeToParent(open);
