import type { Checker } from '../../core/runs/checker';
import type { Measurer } from '../../core/runs/measurer';
import type { RunIndex } from '../../core/runs/run-index';
import type { RunSource } from '../../core/runs/run-source';
import { errorText } from '../../core/support/words';
import { type CheckerOptions, createChecker } from '../checks/checker';
import { startWorker } from '../worker';
import { notesFileOf } from './notes-file';
import { openPath, type PathSpec } from './open-path';
import type { RunIds } from './run-ids';
import type { RunWorker } from './worker';

export type OpenRun = RunSource & Pick<RunIndex, 'id' | 'poll' | 'ready' | 'namesModel'>;

const explainFailure = (cause: Error) =>
  new Error(`Reading runs has failed: ${errorText(cause)}. The proxy goes on; restart Tokenloupe to read them again.`);

/** Keeps runs in a worker thread, so that indexing, sorting and searching never hold up the proxy. */
export class RunHost {
  private readonly worker;

  constructor(
    readonly ids: RunIds,
    private readonly cacheFolder: string,
    workerFile: string | undefined,
    private readonly checks: CheckerOptions,
  ) {
    this.worker = workerFile ? startWorker<RunWorker>(workerFile, explainFailure) : undefined;
  }

  async open(spec: PathSpec): Promise<OpenRun> {
    const checked = { ...spec, checks: this.checks, notesFile: notesFileOf(this.ids.dataFolder, spec.id) };
    if (!this.worker) return openPath(checked, this.cacheFolder);
    const run: Omit<OpenRun, 'id'> = await this.worker.remote.open(checked, this.cacheFolder);
    // The id is kept on this thread, so that finding a run by it needs no message.
    return Object.create(this.worker.calls.watch(run), { id: { value: spec.id } });
  }

  /** The live recording's rows are on the proxy's thread, so its checker has their records read in the worker. */
  async liveChecker(): Promise<Checker> {
    const checker = createChecker(this.checks, false);
    checker.elsewhere = this.worker?.calls.watch<Measurer>(await this.worker.remote.liveMeasurer(this.checks));
    return checker;
  }

  stop = () => this.worker?.stop();
}
