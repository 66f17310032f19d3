import { constants } from 'node:fs';
import { access, open, readdir, realpath, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { EXAMPLES } from '../../core/runs/examples';
import type { ByteSource } from '../../core/runs/files/source';
import { type Folder, type FolderEntry, isRunsOwnFile, type RunSpec } from '../../core/runs/open-run';
import { explainFileError } from '../usage-error';

/** Opens the file for each read, so that a run of many files holds no descriptors. */
export async function readRange(path: string, start: number, end: number, into?: Uint8Array): Promise<Uint8Array> {
  const file = await open(path, 'r');
  try {
    const buffer = into ? Buffer.from(into.buffer, into.byteOffset, into.length) : Buffer.allocUnsafeSlow(end - start);
    return buffer.subarray(0, (await file.read(buffer, 0, end - start, start)).bytesRead);
  } finally {
    await file.close();
  }
}

async function fileSource(path: string, name = path): Promise<ByteSource> {
  const { size, mtimeMs } = await stat(path);
  const read: ByteSource['read'] = (...range) =>
    readRange(path, ...range).catch((error: unknown) => {
      throw new Error(`${name} cannot be read: ${explainFileError(error)}`);
    });
  return { name, size, modified: mtimeMs, read };
}

/** `nameOf` gives what a file is called in messages. */
function diskFolder(root: string, nameOf = (path: string) => join(root, path)): Folder {
  return {
    realPath: (path) => realpath(join(root, path)),
    open: (path) => fileSource(join(root, path), nameOf(path)),
    async list(path) {
      const entries: FolderEntry[] = [];
      for (const entry of await readdir(join(root, path), { withFileTypes: true })) {
        const target = entry.isSymbolicLink() ? await stat(join(root, path, entry.name)).catch(() => undefined) : entry;
        if (target?.isFile() || target?.isDirectory())
          entries.push({ name: entry.name, isFolder: target.isDirectory() });
      }
      return entries;
    },
  };
}

/** The run at a path, which is a file or a folder. */
export async function specOfPath(id: string, path: string): Promise<RunSpec> {
  await access(path, constants.R_OK);
  const entry = await stat(path);
  if (entry.isDirectory()) return { id, name: basename(resolve(path)), folder: diskFolder(path), canGrow: true };
  if (!entry.isFile()) throw new Error('this is a pipe or device; save it to a file first');
  const root = dirname(path);
  const file = basename(path);
  const folder = diskFolder(root, (each) => (each === file ? path : join(root, each)));
  return { id, name: isRunsOwnFile(file) ? basename(resolve(root)) : file, folder, files: [file], canGrow: true };
}

export function specOfExample(id: string, webRoot: string): RunSpec {
  const found = EXAMPLES.find((each) => each.id === id);
  if (!found) throw new Error(`There is no example "${id}".`);
  return { ...found, folder: diskFolder(webRoot, (path) => path), files: [...found.traces, ...found.configs] };
}
