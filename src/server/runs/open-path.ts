import { openRun } from '../../core/runs/open-run';
import type { Platform } from '../../core/runs/platform';
import type { RunIndex } from '../../core/runs/run-index';
import type { CheckerOptions } from '../checks/checker';
import { startThreads } from '../checks/threads';
import { locationOf, withoutSecrets } from '../remote/address';
import { explainFileError, UsageError } from '../usage-error';
import { specOfExample, specOfPath } from './find-files';
import { fileNotes } from './notes-file';
import { nodePlatform } from './platform';

export interface PathSpec {
  id: string;
  /** For an example, the folder of the built page. */
  path: string;
  isExample?: boolean;
  /** In place of its file's or folder's name. */
  name?: string;
  isRecording?: boolean;
  messagesKey?: string;
  notesFile?: string;
  /** Set where its rollouts are to be checked. */
  checks?: CheckerOptions;
  /** The built `check-worker.js`, with which a large run is measured on every core. */
  checkWorker?: string;
}

/** `openRun` for a path or an address, with the index cache. */
export async function openPath(
  { id, path, name, isExample, isRecording, messagesKey, notesFile, checks, checkWorker }: PathSpec,
  cacheFolder: string,
  follows = true,
): Promise<RunIndex> {
  // Any client of the proxy can put a name in a recording, so those never open a path.
  const checker = checks && (await import('../checks/checker')).createChecker(checks, !isRecording);
  // Another key gives other rows, and so has an index of its own.
  const indexName = locationOf(path) + (messagesKey ? `\0${messagesKey}` : '');
  const notes = notesFile === undefined ? undefined : fileNotes(notesFile);
  const platform: Platform = {
    ...nodePlatform(cacheFolder, isExample ? undefined : indexName),
    checker,
    messagesKey,
    notes,
  };
  if (checkWorker) platform.startThreads = (most) => startThreads(checkWorker, checks, !isRecording, most);
  try {
    const spec = isExample ? specOfExample(id, path) : await specOfPath(id, path);
    return await openRun(
      { ...spec, name: name ?? spec.name, recording: isRecording ? { live: false } : undefined },
      platform,
      follows,
    );
  } catch (error) {
    throw new UsageError(`${withoutSecrets(path)}: ${explainFileError(error)}`);
  }
}
