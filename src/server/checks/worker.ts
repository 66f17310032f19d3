import { workerData } from 'node:worker_threads';
import { exposeToParent } from '../worker';
import { createRecordChecker } from './check-records';

exposeToParent(createRecordChecker(workerData.options, workerData.runSettings));
