import { parentPort } from 'node:worker_threads';
import { expose } from 'comlink';
import nodeEndpoint from 'comlink/dist/umd/node-adapter.js';
import { createKeeper } from './keeper';

if (parentPort) expose(createKeeper(), nodeEndpoint(parentPort));
