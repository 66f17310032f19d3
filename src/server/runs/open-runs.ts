import { createHash } from 'node:crypto';
import { resolve } from 'node:path';
import { EXAMPLES } from '../../core/runs/examples';
import type { OpenRun, RunHost } from './host';

/** The same path gives the same id in every launch, so links keep working. */
export const runId = (path: string) => createHash('sha256').update(path).digest('hex').slice(0, 8);

/** Starts indexing each path, or the examples if there is none. A path that cannot be opened is left out. */
export async function openRuns(
  host: RunHost,
  paths: string[],
  webRoot: string,
): Promise<{ runs: OpenRun[]; failures: Error[] }> {
  const specs = paths.length
    ? Array.from(new Map(paths.map((path) => [resolve(path), path])), ([absolute, path]) => ({
        id: runId(absolute),
        path,
      }))
    : EXAMPLES.map(({ id }) => ({ id, path: webRoot, isExample: true }));
  const opened = await Promise.allSettled(specs.map((spec) => host.open(spec)));
  return {
    runs: opened.flatMap((each) => (each.status === 'fulfilled' ? each.value : [])),
    failures: opened.flatMap((each) => (each.status === 'rejected' ? each.reason : [])),
  };
}
