import { existsSync } from 'node:fs';
import { dirname, join, parse, resolve } from 'node:path';
import type { Command } from 'commander';
import { describeIgnored } from '../core/runs/ignored-keys';
import type { RunIndex } from '../core/runs/run-index';
import { countSkipped, describeSkipped } from '../core/runs/run-source';
import { byteSize, count, errorText } from '../core/support/words';
import { chooseFolders } from '../server/folders';
import { recordingRunId } from '../server/recordings/recorder';
import { notesFileOf } from '../server/runs/notes-file';
import { openPath } from '../server/runs/open-path';
import { idOfPath, RunIds } from '../server/runs/run-ids';
import { UsageError } from '../server/usage-error';
import { type CommonOptions, collect } from './options';
import { showProgress, warn } from './terminal';

export interface Selection {
  trace?: string[];
  filter?: string;
}

export const withSelectionOptions = (command: Command) =>
  command
    .option('--trace <id>', 'only this trace (repeatable)', collect)
    .option('--filter <terms>', 'only the rollouts that match, as in "reward<0.5 step:10..20"');

/** The file in which the server keeps this run's notes. Until some run has any, nothing is read or written to find it. */
async function findNotes(path: string, dataFolder: string): Promise<string | undefined> {
  if (!existsSync(dirname(notesFileOf(dataFolder, '')))) return undefined;
  const ids = new RunIds(dataFolder);
  const { dir, name } = parse(resolve(path));
  const isRecording = dir === join(dataFolder, 'recordings');
  const id = isRecording ? ids.ofRecording(resolve(path), recordingRunId(name)) : ids.ofPath(path);
  return notesFileOf(dataFolder, await id);
}

/** Indexes a path on this thread, from its cache where that holds, and shows progress on a terminal. */
export async function indexPath(
  path: string,
  { dataDir, messages }: CommonOptions,
  measure = false,
): Promise<RunIndex> {
  const { data, cache } = chooseFolders(dataDir, process.env);
  const notesFile = await findNotes(path, data);
  const run = await openPath({ id: idOfPath(path), path, messagesKey: messages, notesFile }, cache, false);
  const showing = setInterval(async () => {
    const { indexed, bytesRead, bytesTotal, unmeasured } = await run.info();
    showProgress(
      indexed
        ? `Reading tokens: ${count(unmeasured, 'rollout')} to go`
        : `Indexing: ${byteSize(bytesRead)} of ${byteSize(bytesTotal)}`,
    );
  }, 250);
  try {
    await run.verify();
    if (measure) await run.measured();
  } finally {
    clearInterval(showing);
  }
  showProgress('');
  return run;
}

export async function reportSkipped(run: RunIndex): Promise<void> {
  const { skipped, skippedCount, ignoredKeys } = await run.info();
  for (const each of skipped) warn(describeSkipped(each));
  const unlisted = skippedCount - countSkipped(skipped);
  if (unlisted) warn(`${count(unlisted, 'more record')} skipped.`);
  if (ignoredKeys.length) warn(describeIgnored(ignoredKeys));
}

/** Indexes a path, reports what was skipped, and gives the ids of the selected rollouts, of which there is at least one. */
export async function openSelection(path: string, options: CommonOptions & Selection) {
  const run = await indexPath(path, options);
  await reportSkipped(run);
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
