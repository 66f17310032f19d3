import { resolve } from 'node:path';
import { RunIndex } from '../../core/runs/run-index';
import { findExampleFiles, findRunFiles } from './find-files';
import { nodePlatform } from './platform';

export interface RunSpec {
  id: string;
  /** For an example, the folder of the built page. */
  path: string;
  isExample?: boolean;
  /** The name of the recording that it is. */
  recording?: string;
}

export async function openIndex(
  { id, path, isExample, recording }: RunSpec,
  cacheFolder: string,
  follows = true,
): Promise<RunIndex> {
  const files = await (isExample ? findExampleFiles(path, id) : findRunFiles(path));
  const platform = nodePlatform(cacheFolder, isExample ? undefined : resolve(path));
  return new RunIndex(
    id,
    recording ? { ...files, name: recording, recording: { live: false } } : files,
    platform,
    follows,
  );
}
