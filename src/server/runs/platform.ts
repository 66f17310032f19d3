import { createHash, randomUUID } from 'node:crypto';
import { mkdir, open, readdir, readFile, rename, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import xxhash from 'xxhash-wasm';
import { type ByteSource, versionOf } from '../../core/runs/files/source';
import type { Platform } from '../../core/runs/platform';
import { replaceFile } from '../folders';
import { locationOf } from '../remote/address';
import { readRange } from './find-files';

const digest = (text: string) => createHash('sha256').update(text).digest('hex').slice(0, 24);

/** Another build may read records differently, so its index fails the checksum. Unbuilt code trusts no other process. */
const BUILD = crc32(process.env.TOKENLOUPE_BUILD ?? randomUUID());

// Node's gives 0 for some empty arrays, whatever the seed.
const crcOf = (bytes: Uint8Array, seed: number) => (bytes.length ? crc32(bytes, seed) : seed);

/** WebAssembly cannot start under the `ulimit -v` that many clusters set. */
const hasher = await xxhash().catch(() => undefined);
/** The hasher copies what it is given into memory that never shrinks. */
const HASHED_AT_ONCE = 2 ** 20;

/** Over twice as fast as Node's CRC, which would be a fifth of a scan. It keeps the 53 bits that JSON can hold. */
function checksum(bytes: Uint8Array, seed: number): number {
  if (!hasher) return crcOf(bytes, seed >>> 0);
  if (bytes.length <= HASHED_AT_ONCE) return Number(hasher.h64Raw(bytes, BigInt(seed)) >> 11n);
  return checksum(bytes.subarray(HASHED_AT_ONCE), checksum(bytes.subarray(0, HASHED_AT_ONCE), seed));
}

/** A cache that cannot be read or written only costs time. */
function indexCache(path: string): Platform['cache'] {
  return {
    async read() {
      const bytes = await readFile(path).catch(() => undefined);
      return bytes && bytes.length > 4 && bytes.readUInt32LE() === crc32(bytes.subarray(4), BUILD)
        ? bytes.subarray(4)
        : undefined;
    },
    async write(parts) {
      const checksum = Buffer.alloc(4);
      checksum.writeUInt32LE(parts.reduce((sum, part) => (part.length ? crc32(part, sum) : sum), BUILD));
      await replaceFile(path, [checksum, ...parts]).catch(() => undefined);
    },
  };
}

function spillsIn(folder: string): Platform['spills'] {
  const prefixOf = (stored: ByteSource) => digest(locationOf(stored.name));
  const pathOf = (stored: ByteSource) =>
    join(folder, `${prefixOf(stored)}-${digest(`${stored.size} ${versionOf(stored)} ${BUILD}`)}.jsonl`);
  return {
    async open(stored) {
      const path = pathOf(stored);
      return (await stat(path).catch(() => undefined)) && { read: (start, end) => readRange(path, start, end) };
    },
    async create(stored) {
      let path = `${pathOf(stored)}.${randomUUID()}.tmp`;
      const prepare = async () => {
        await mkdir(folder, { recursive: true, mode: 0o700 });
        for (const old of await readdir(folder))
          if (old.startsWith(prefixOf(stored))) await rm(join(folder, old), { force: true });
        return open(path, 'wx', 0o600);
      };
      const file = await prepare().catch(() => undefined);
      let failed = false;
      return (
        file && {
          read: (start, end) => readRange(path, start, end),
          async append(bytes) {
            // What was written before the disk filled is still right, and the rest is decoded again when it is wanted.
            if (!failed)
              await file.appendFile(bytes).catch(() => {
                failed = true;
              });
          },
          async finish() {
            await file.close();
            path = await rename(path, pathOf(stored)).then(
              () => pathOf(stored),
              () => path,
            );
          },
        }
      );
    },
  };
}

/** `runPath` names the run whose index is cached. */
export function nodePlatform(cacheFolder: string, runPath: string | undefined): Platform {
  return {
    checksum,
    crc32: crcOf,
    async unzstdFrame(frame, size) {
      const decoder = new (await import('zstddec')).ZSTDDecoder();
      await decoder.init();
      return decoder.decode(frame, size);
    },
    spills: spillsIn(join(cacheFolder, 'decoded')),
    cache: runPath ? indexCache(join(cacheFolder, 'indexes', `${digest(runPath)}.bin`)) : undefined,
  };
}
