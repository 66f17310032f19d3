import { createHash } from 'node:crypto';
import { resolve } from 'node:path';
import { RunIndex } from '../../core/runs/run-index';
import { findExampleFiles, findRunFiles } from './find-files';

/** The same path gives the same id in every launch, so links keep working. */
export const runId = (path: string) => createHash('sha256').update(path).digest('hex').slice(0, 8);

/** Starts indexing each path, or the examples if there is none. A path that cannot be opened is left out. */
export async function openRuns(paths: string[], webRoot: string): Promise<{ runs: RunIndex[]; failures: Error[] }> {
  if (!paths.length) {
    return { runs: (await findExampleFiles(webRoot)).map((files) => new RunIndex(files.id, files)), failures: [] };
  }
  const runs: RunIndex[] = [];
  const failures: Error[] = [];
  for (const [absolute, path] of new Map(paths.map((each) => [resolve(each), each]))) {
    await findRunFiles(path).then(
      (files) => runs.push(new RunIndex(runId(absolute), files)),
      (error: Error) => failures.push(error),
    );
  }
  return { runs, failures };
}
