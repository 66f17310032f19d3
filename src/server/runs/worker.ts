import { proxy } from 'comlink';
import { measurerWith } from '../../core/runs/measurer';
import { type CheckerOptions, createChecker } from '../checks/checker';
import { CHECK_WORKER } from '../checks/threads';
import { exposeToParent } from '../worker';
import { openPath, type PathSpec } from './open-path';

/** What these give stays open for as long as the other thread holds its proxy. */
const runWorker = {
  open: async (spec: PathSpec, cacheFolder: string) =>
    proxy(await openPath({ ...spec, checkWorker: CHECK_WORKER }, cacheFolder)),
  liveMeasurer: (checks: CheckerOptions) => proxy(measurerWith(createChecker(checks, false))),
};

export type RunWorker = typeof runWorker;
exposeToParent(runWorker);
