import type { RunIndex } from '../../core/runs/run-index';
import { SOURCE_METHODS } from '../../core/runs/run-source';
import { ShapeError } from '../../core/support/decode';
import { errorText } from '../../core/support/words';
import { UsageError } from '../usage-error';
import { openIndex, type RunSpec } from './open-index';

export const RUN_METHODS = [...SOURCE_METHODS, 'ready', 'namesModel'] as const;
export type RunMethod = (typeof RUN_METHODS)[number];

/** An error's class does not cross between threads, and the routes answer by it. */
export type Reply = { value: unknown } | { error: string; isUsersToFix: boolean };

const replied = (work: () => Promise<unknown>): Promise<Reply> =>
  work().then(
    (value) => ({ value }),
    (error: unknown) => ({
      error: errorText(error),
      isUsersToFix: error instanceof ShapeError || error instanceof UsageError,
    }),
  );

/** Holds the open runs' indexes, on whichever thread it is made. */
export function createKeeper() {
  const runs = new Map<string, RunIndex>();
  return {
    open: (spec: RunSpec, cacheFolder: string) =>
      replied(async () => void runs.set(spec.id, await openIndex(spec, cacheFolder))),
    close: async (id: string) => void runs.delete(id),
    call: (id: string, method: RunMethod, args: unknown[]) =>
      replied(async () => {
        const run = runs.get(id);
        if (!run) throw new UsageError(`No run "${id}" is open.`);
        return Reflect.apply(run[method], run, args);
      }),
  };
}
export type Keeper = ReturnType<typeof createKeeper>;
