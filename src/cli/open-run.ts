import { existsSync } from 'node:fs';
import { dirname, join, parse, resolve } from 'node:path';
import type { Command } from 'commander';
import { requiredParts, termsIn } from '../core/runs/filter-syntax';
import { describeIgnored } from '../core/runs/ignored-keys';
import type { RunIndex } from '../core/runs/run-index';
import { countSkipped, describeSkipped, describeUndecided } from '../core/runs/run-source';
import { byteSize, count, errorText } from '../core/support/words';
import type { CheckerOptions } from '../server/checks/checker';
import { CHECK_WORKER } from '../server/checks/threads';
import { chooseFolders } from '../server/folders';
import { notesFileOf } from '../server/runs/notes-file';
import { openPath } from '../server/runs/open-path';
import { idOfPath, RunIds, recordingRunId } from '../server/runs/run-ids';
import { UsageError } from '../server/usage-error';
import { type CommonOptions, collect, workspaceOf } from './options';
import { showProgress, warn } from './terminal';

export interface Selection {
  trace?: string[];
  filter?: string;
}

export const withFilterOption = (command: Command) =>
  command.option('--filter <terms>', 'only the rollouts that match, as in "reward<0.5 step:10..20 text:wait"');

export const withSelectionOptions = (command: Command) =>
  withFilterOption(command.option('--trace <id>', 'only this trace (repeatable)', collect));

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
  { dataDir, messagesKey }: CommonOptions,
  measure = false,
  checks?: CheckerOptions,
): Promise<RunIndex> {
  const { data, cache } = chooseFolders(dataDir, process.env);
  const notesFile = await findNotes(path, data);
  const run = await openPath(
    { id: idOfPath(path), path, messagesKey, checks, notesFile, checkWorker: CHECK_WORKER },
    cache,
    false,
  );
  const showing = setInterval(async () => {
    // Counting a million rows takes a while.
    if (!process.stderr.isTTY) return;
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

/** A folder may hold several runs, or two logs of one. */
export const runsIn = async (run: RunIndex, filter = '') => [
  ...new Set((await run.breakdown('run', filter)).values.map(({ value }) => value)),
];

export async function reportSkipped(run: RunIndex): Promise<void> {
  const { skipped, skippedCount, ignoredKeys } = await run.info();
  for (const each of skipped) warn(describeSkipped(each));
  const unlisted = skippedCount - countSkipped(skipped);
  if (unlisted) warn(`${count(unlisted, 'more record')} skipped.`);
  if (ignoredKeys.length) warn(describeIgnored(ignoredKeys));
}

async function matching(run: RunIndex, filter: string) {
  try {
    const { undecided } = await run.select(filter);
    if (undecided) warn(`--filter: ${describeUndecided(undecided)}. They are left out; --tokenizer names one.`);
    return { passing: await run.matching(filter), undecided };
  } catch (error) {
    throw new UsageError(`--filter: ${errorText(error)}.`);
  }
}

interface Needs {
  /** Every rollout's token statistics. */
  measure?: boolean;
  /** Other filters and columns that the command will ask about. */
  asks?: string[];
}

/** Indexes a path, reports what was skipped, and gives the ids of the selected rollouts, of which there is at least one. */
export async function openSelection(
  path: string,
  options: CommonOptions & Selection,
  { measure, asks = [] }: Needs = {},
) {
  const { filter = '', tokenizer } = options;
  const terms = [filter, ...asks].flatMap((text) => requiredParts(text)?.flatMap(termsIn) ?? []);
  const names = (pattern: RegExp) => terms.some(({ name, text }) => pattern.test(name ?? text));
  // Loaded only where a term needs them, since the rules and the tokenizers take long to load.
  const findModel = names(/^(text|tool|finding|errors|warnings)$/)
    ? await (await import('./tokenizer-option')).modelFinder(options)
    : undefined;
  const checks = names(/^(finding|errors|warnings)$/)
    ? {
        ...workspaceOf(options),
        settings: (await (await import('../server/config')).readConfig(options.config)).checks ?? {},
        tokenizer,
      }
    : undefined;
  const run = await indexPath(path, options, measure, checks);
  if (findModel) run.decodeWith(findModel);
  await reportSkipped(run);
  const absent = options.trace?.find((id) => !run.has(id));
  if (absent) throw new UsageError(`${path} has no trace "${absent}".`);
  if (options.trace && !filter) return { run, ids: options.trace };
  const { passing, undecided } = await matching(run, filter);
  const ids = options.trace?.filter((id) => passing.includes(id)) ?? passing;
  const noMatch = `no rollout ${undecided ? 'is known to match' : 'matches'} the filter`;
  if (!ids.length) throw new UsageError(`${path}: ${filter ? noMatch : 'nothing readable was found'}.`);
  return { run, ids };
}
