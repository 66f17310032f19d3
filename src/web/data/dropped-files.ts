import type { FolderEntry, RunSpec } from '../../core/runs/open-run';

/** A folder that only the page's own thread can list. */
export interface BrowserFolder {
  list(path: string): Promise<FolderEntry[]>;
  file(path: string): Promise<Blob>;
}

export type DroppedRun = Omit<RunSpec, 'id' | 'folder'> & { folder: BrowserFolder };

/** The folder that holds these files, by their paths. */
export function folderOf(files: Map<string, Blob>): BrowserFolder {
  return {
    async list(path) {
      const prefix = path && `${path}/`;
      const entries = new Map<string, FolderEntry>();
      for (const each of files.keys()) {
        if (!each.startsWith(prefix)) continue;
        const [name = '', below] = each.slice(prefix.length).split('/');
        entries.set(name, { name, isFolder: below !== undefined });
      }
      return [...entries.values()];
    },
    async file(path) {
      const file = files.get(path);
      if (!file) throw new Error(`There is no ${path}.`);
      return file;
    },
  };
}

/** Only the folders that the search enters are ever listed. */
function folderOfEntry(root: FileSystemDirectoryEntry): BrowserFolder {
  const entries = new Map<string, FileSystemEntry>([['', root]]);
  return {
    async list(path) {
      const reader = (entries.get(path) as FileSystemDirectoryEntry).createReader();
      const nextBatch = () => new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
      const found: FileSystemEntry[] = [];
      for (let batch = await nextBatch(); batch.length; batch = await nextBatch()) found.push(...batch);
      for (const entry of found) entries.set(path ? `${path}/${entry.name}` : entry.name, entry);
      return found.map(({ name, isDirectory }) => ({ name, isFolder: isDirectory }));
    },
    file: (path) => new Promise((resolve, reject) => (entries.get(path) as FileSystemFileEntry).file(resolve, reject)),
  };
}

/** Each folder is a run, and the loose files together are another. */
export function runsOfFiles(files: File[]): DroppedRun[] {
  const loose = new Map<string, Blob>();
  const folders = new Map<string, Map<string, Blob>>();
  for (const file of files) {
    const [top, ...below] = file.webkitRelativePath ? file.webkitRelativePath.split('/') : [];
    if (top === undefined) loose.set(file.name, file);
    else folders.set(top, (folders.get(top) ?? new Map()).set(below.join('/'), file));
  }
  const runs: DroppedRun[] = Array.from(folders, ([name, own]) => ({ name, folder: folderOf(own) }));
  const [first, ...others] = loose.keys();
  if (first === undefined) return runs;
  const name = others.length ? `${first} and ${others.length} more` : first;
  return [...runs, { name, folder: folderOf(loose), files: [first, ...others] }];
}

/** Call it within the drop's event handler: the items cannot be read later. */
export function runsOfDrop({ items }: DataTransfer): DroppedRun[] {
  const folders: DroppedRun[] = [];
  const files: File[] = [];
  for (const item of items) {
    const entry = item.webkitGetAsEntry();
    const file = item.getAsFile();
    if (entry?.isDirectory)
      folders.push({ name: entry.name, folder: folderOfEntry(entry as FileSystemDirectoryEntry) });
    else if (file) files.push(file);
  }
  return [...folders, ...runsOfFiles(files)];
}
