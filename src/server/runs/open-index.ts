import { resolve } from 'node:path';
import { RunIndex } from '../../core/runs/run-index';
import { type CheckerOptions, createChecker } from '../checks/checker';
import { findExampleFiles, findRunFiles } from './find-files';
import { nodePlatform } from './platform';

export interface RunSpec {
  id: string;
  /** For an example, the folder of the built page. */
  path: string;
  isExample?: boolean;
  /** The name of the recording that it is. */
  recording?: string;
  /** Set where its rollouts are to be checked. */
  checks?: CheckerOptions;
}

export async function openIndex(
  { id, path, isExample, recording, checks }: RunSpec,
  cacheFolder: string,
  follows = true,
): Promise<RunIndex> {
  const files = await (isExample ? findExampleFiles(path, id) : findRunFiles(path));
  // Any client of the proxy can put a name in a recording, so those never open a path.
  const checker = checks && createChecker(checks, !recording);
  const platform = { ...nodePlatform(cacheFolder, isExample ? undefined : resolve(path)), checker };
  return new RunIndex(
    id,
    recording ? { ...files, name: recording, recording: { live: false } } : files,
    platform,
    follows,
  );
}
