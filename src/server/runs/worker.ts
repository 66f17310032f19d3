import { proxy } from 'comlink';
import { measurerWith } from '../../core/runs/measurer';
import { type CheckerOptions, createChecker } from '../checks/checker';
import { exposeToParent } from '../worker';
import { openPath } from './open-path';

/** What these give stays open for as long as the other thread holds its proxy. */
const runWorker = {
  open: async (...args: Parameters<typeof openPath>) => proxy(await openPath(...args)),
  liveMeasurer: (checks: CheckerOptions) => proxy(measurerWith(createChecker(checks, false))),
};

export type RunWorker = typeof runWorker;
exposeToParent(runWorker);
