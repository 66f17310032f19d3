import { resolve } from 'node:path';
import { RunIndex } from '../../core/runs/run-index';
import { createExaminer, type ExaminerOptions } from '../checks/examiner';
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
  checks?: ExaminerOptions;
}

export async function openIndex(
  { id, path, isExample, recording, checks }: RunSpec,
  cacheFolder: string,
  follows = true,
): Promise<RunIndex> {
  const files = await (isExample ? findExampleFiles(path, id) : findRunFiles(path));
  // Any client of the proxy can put a name in a recording, so those never open a path.
  const examiner = checks && createExaminer(checks, !recording);
  const platform = { ...nodePlatform(cacheFolder, isExample ? undefined : resolve(path)), examiner };
  return new RunIndex(
    id,
    recording ? { ...files, name: recording, recording: { live: false } } : files,
    platform,
    follows,
  );
}
