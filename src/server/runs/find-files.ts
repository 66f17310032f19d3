import { isUtf8 } from 'node:buffer';
import { closeSync, constants, openSync, type PathLike, read } from 'node:fs';
import { access, readdir, realpath, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { promisify } from 'node:util';
import { EXAMPLES } from '../../core/runs/examples';
import type { ByteSource } from '../../core/runs/files/source';
import { type Folder, type FolderEntry, isRunsOwnFile, type RunSpec } from '../../core/runs/open-run';
import { isRemote } from '../remote/address';
import { explainFileError } from '../usage-error';

const NOT_A_FILE = 'this is a pipe or device; save it to a file first';

const readAt = promisify(read);

/**
 * Opens the file for each read, so that a run of many files holds no descriptors. Opening it asynchronously would keep a
 * read ahead from starting until the caller's work is done.
 */
export async function readRange(path: PathLike, start: number, end: number, into?: Uint8Array): Promise<Uint8Array> {
  const file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const buffer = into ? Buffer.from(into.buffer, into.byteOffset, into.length) : Buffer.allocUnsafeSlow(end - start);
    return buffer.subarray(0, (await readAt(file, buffer, 0, end - start, start)).bytesRead);
  } finally {
    closeSync(file);
  }
}

const explained = (error: unknown) => {
  throw new Error(explainFileError(error));
};

async function fileSource(path: PathLike, name: string): Promise<ByteSource> {
  const { size, mtimeMs } = await stat(path).catch(explained);
  const readPart: ByteSource['read'] = (...range) =>
    readRange(path, ...range).catch((error: unknown) => {
      throw new Error(`not read: ${explainFileError(error)}`);
    });
  return { name, size, modified: mtimeMs, read: readPart };
}

const percentEncoded = (name: Buffer) =>
  name.toString('latin1').replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`);

/** `nameOf` gives what a file is called in messages. */
function diskFolder(root: string, nameOf = (path: string) => join(root, path)): Folder {
  /** A name that is not UTF-8 is shown with percent signs, and can be opened only by its bytes. */
  const bytePaths = new Map<string, Buffer>();
  const onDisk = (path: string) => bytePaths.get(path) ?? join(root, path);
  return {
    nameOf,
    realPath: (path) => realpath(onDisk(path), 'latin1').catch(explained),
    open: (path) => fileSource(onDisk(path), nameOf(path)),
    async list(path) {
      const entries: FolderEntry[] = [];
      for (const entry of await readdir(onDisk(path), { withFileTypes: true, encoding: 'buffer' }).catch(explained)) {
        const isText = isUtf8(entry.name);
        const name = isText ? entry.name.toString() : percentEncoded(entry.name);
        const child = path ? `${path}/${name}` : name;
        if (!isText || bytePaths.has(path))
          bytePaths.set(child, Buffer.concat([Buffer.from(onDisk(path)), Buffer.from(sep), entry.name]));
        try {
          const target = entry.isSymbolicLink() ? await stat(onDisk(child)) : entry;
          if (target.isFile() || target.isDirectory()) entries.push({ name, isFolder: target.isDirectory() });
          else if (name.includes('.')) entries.push({ name, isFolder: false, fault: NOT_A_FILE });
        } catch (error) {
          entries.push({ name, isFolder: false, fault: `this link cannot be followed (${explainFileError(error)})` });
        }
      }
      return entries;
    },
  };
}

/** The run at a path or an address, which is a file or a folder. Any thread can call it. */
export async function specOfPath(id: string, path: string): Promise<RunSpec> {
  if (isRemote(path)) return (await import('../remote/folder')).specOfAddress(id, path);
  await access(path, constants.R_OK);
  const entry = await stat(path);
  if (entry.isDirectory()) return { id, name: basename(resolve(path)), folder: diskFolder(path), canGrow: true };
  if (!entry.isFile()) throw new Error(NOT_A_FILE);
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
