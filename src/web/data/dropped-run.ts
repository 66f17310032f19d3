import type { CheckSettings } from '../../core/checks/settings';
import { Checker } from '../../core/runs/checker';
import { type Folder, openRun, type RunSpec } from '../../core/runs/open-run';
import { Vocabulary } from '../../core/tokenizer/vocabulary';
import type { BrowserFolder } from './dropped-files';

export type TableOf = (model: string) => Promise<Uint8Array | undefined>;

/** `openRun` for files in the browser. */
export function openDropped(
  spec: Omit<RunSpec, 'folder'>,
  dropped: BrowserFolder,
  settings: CheckSettings,
  tableOf: TableOf,
) {
  const folder: Folder = {
    list: (path) => dropped.list(path),
    async open(path) {
      const blob = await dropped.file(path);
      return {
        name: spec.files ? path : `${spec.name}/${path}`,
        size: blob.size,
        read: async (start, end) => new Uint8Array(await blob.slice(start, end).arrayBuffer()),
      };
    },
  };
  const checker = new Checker(settings, {
    vocabularyOf: (name) => tableOf(name).then((table) => table && new Vocabulary(table)),
    defaultsOf: async () => undefined,
  });
  return openRun({ ...spec, folder }, { checker });
}
