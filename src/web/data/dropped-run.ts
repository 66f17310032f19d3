import type { CheckSettings } from '../../core/checks/settings';
import { Checker } from '../../core/runs/checker';
import { chooseTraceFiles, isConfigFile, type RunFile, withNeighbours } from '../../core/runs/run-files';
import { RunIndex } from '../../core/runs/run-index';
import type { RunInfo } from '../../core/runs/run-source';
import { Vocabulary } from '../../core/tokenizer/vocabulary';

export interface NamedFile {
  /** With the folders it was dropped in, if any. */
  path: string;
  blob: Blob;
}

export interface DroppedRun extends Pick<RunInfo, 'id' | 'name' | 'example'> {
  files: NamedFile[];
  settings: CheckSettings;
}

export type TableOf = (model: string) => Promise<Uint8Array | undefined>;

function checkerWith(settings: CheckSettings, tableOf: TableOf): Checker {
  return new Checker(settings, {
    vocabularyOf: (name) => tableOf(name).then((table) => table && new Vocabulary(table)),
    defaultsOf: async () => undefined,
  });
}

const sourceOf = ({ path, blob }: NamedFile): RunFile => ({
  name: path,
  size: blob.size,
  read: async (start, end) => new Uint8Array(await blob.slice(start, end).arrayBuffer()),
});

/** A file dropped by itself is read whatever its name, and a folder is picked through. */
export function indexFiles({ id, name, files, example, settings }: DroppedRun, tableOf: TableOf): RunIndex {
  const byPath = new Map(files.map((file) => [file.path, sourceOf(file)]));
  const paths = [...byPath.keys()];
  const isCompanion = (path: string) =>
    isConfigFile(path) || (paths.length > 1 && /\.request\.json$|^metadata\.json$/.test(path));
  const loose = paths
    .filter((path) => !path.includes('/') && !isCompanion(path))
    .map((path) => withNeighbours(path, (other) => byPath.has(other)));
  const chosen = [...loose, ...chooseTraceFiles(paths.filter((path) => path.includes('/')))];
  const traces = chosen.flatMap(({ path, request = '', metadata = '', tentative }) => {
    const source = byPath.get(path);
    return source
      ? {
          ...source,
          path: chosen.length > 1 ? path : undefined,
          tentative,
          request: byPath.get(request),
          metadata: byPath.get(metadata),
        }
      : [];
  });
  return new RunIndex(
    id,
    {
      name,
      example,
      traces,
      configs: [...byPath.values()].filter((source) => isConfigFile(source.name)),
    },
    { checker: checkerWith(settings, tableOf) },
  );
}
