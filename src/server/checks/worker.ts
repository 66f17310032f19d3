import { parentPort, workerData } from 'node:worker_threads';
import { expose } from 'comlink';
import nodeEndpoint from 'comlink/dist/umd/node-adapter.js';
import { createRecordChecker } from './examine-records';

if (parentPort) expose(createRecordChecker(workerData.options, workerData.runSettings), nodeEndpoint(parentPort));
