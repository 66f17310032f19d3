import { resolve } from 'node:path';
import { RunIndex } from '../core/runs/run-index';
import { describeSkipped } from '../core/runs/run-source';
import { errorText } from '../core/support/words';
import { findRunFiles } from '../server/runs/find-files';
import { runId } from '../server/runs/open-runs';
import { UsageError } from '../server/usage-error';
import type { CommonOptions } from './options';
import { warn } from './terminal';

export interface Selection {
  trace?: string[];
  filter?: string;
}

/** Indexes a path, reports what was skipped, and gives the ids of the selected rollouts, of which there is at least one. */
export async function openSelection(path: string, options: CommonOptions & Selection) {
  const run = new RunIndex(runId(resolve(path)), await findRunFiles(path));
  await run.done;
  for (const skipped of (await run.info()).skipped) warn(describeSkipped(skipped));
  const absent = options.trace?.find((id) => !run.has(id));
  if (absent) throw new UsageError(`${path} has no trace "${absent}".`);
  const ids =
    options.trace ??
    (await run.matching(options.filter ?? '').catch((error: unknown) => {
      throw new UsageError(`--filter: ${errorText(error)}.`);
    }));
  if (!ids.length)
    throw new UsageError(
      `${path}: ${options.filter ? 'no rollout matches the filter' : 'nothing readable was found'}.`,
    );
  return { run, ids };
}
