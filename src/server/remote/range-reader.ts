import { LRUCache } from 'lru-cache';
import type { StoredObject } from './store';

const MIB = 2 ** 20;
const BLOCK = MIB / 4;
/** Fetching this much takes about as long as asking. */
const SMALL_REQUEST = MIB;
const LARGE_REQUEST = 4 * MIB;
const MOST_AHEAD = 24 * MIB;
const STREAK_PAUSE_MS = 2000;
const MOST_STREAKS = 16;

/** Shared by a thread's runs. A block is here from when it is asked for, so that no two requests fetch it. */
const blocks = new LRUCache<string, Promise<Uint8Array>>({ max: (2 * MOST_AHEAD) / BLOCK });
let filesOpened = 0;

interface OpenFile {
  object: StoredObject;
  /** Tells its blocks from those of any other file, and of its other versions. */
  serial: number;
  /** Among the run's files, which are opened in the order in which they are read. */
  place: number;
}

/** Reads that each begin about where the last ended, or at the start of the next file. */
interface Streak {
  place: number;
  start: number;
  end: number;
  passed: number;
  usedAt: number;
}

const roundDown = (value: number, step: number) => value - (value % step);

/**
 * Turns the many small reads of a container into few requests. A lone read fetches little more than it needs.
 * A scan is fetched ahead of, in parallel and on into the next files, by as much as it has read so far.
 */
export class RangeReader {
  private readonly files: OpenFile[] = [];
  private readonly byKey = new Map<string, OpenFile>();
  private streaks: Streak[] = [];

  constructor(private readonly fetchRange: (object: StoredObject, start: number, end: number) => Promise<Uint8Array>) {}

  open(object: StoredObject) {
    const file = this.fileOf(object);
    return (start: number, end: number, into?: Uint8Array) => this.read(file, start, Math.min(end, object.size), into);
  }

  private fileOf(object: StoredObject): OpenFile {
    const old = this.byKey.get(object.key);
    if (old && old.object.size === object.size && old.object.version === object.version) return old;
    const file = { object, serial: filesOpened++, place: old?.place ?? this.files.length };
    this.files[file.place] = file;
    this.byKey.set(object.key, file);
    return file;
  }

  private async read(file: OpenFile, start: number, end: number, into?: Uint8Array): Promise<Uint8Array> {
    if (end <= start) return new Uint8Array();
    const streak = this.streakOf(file, start);
    const { passed } = streak;
    streak.passed += Math.max(0, end - streak.end);
    Object.assign(streak, { start, end: Math.max(end, streak.end), usedAt: Infinity });

    const isChunk = passed > 0 && end - start >= SMALL_REQUEST;
    const isHead = start === 0 && end <= BLOCK && file.object.size > SMALL_REQUEST;
    const needed = this.blocksOf(file, start, end, isChunk ? LARGE_REQUEST : isHead ? BLOCK : SMALL_REQUEST);
    if (passed >= LARGE_REQUEST) {
      // A Parquet file has a streak in each column, and all must fit in the cache.
      const scans = this.streaks.filter((each) => each.passed >= LARGE_REQUEST).length;
      this.fetchAhead(file, end, Math.min(passed, MOST_AHEAD / scans));
    }
    const fetched = await Promise.all(needed).finally(() => {
      streak.usedAt = performance.now();
    });

    // Always a copy, since callers overwrite or transfer what they are given. A Buffer finds newlines far faster.
    const bytes = into ? Buffer.from(into.buffer, into.byteOffset, end - start) : Buffer.allocUnsafeSlow(end - start);
    let filled = 0;
    for (const block of fetched) {
      const offset = (start + filled) % BLOCK;
      const part = block.subarray(offset, offset + bytes.length - filled);
      bytes.set(part, filled);
      filled += part.length;
    }
    return bytes;
  }

  private streakOf({ place }: OpenFile, start: number): Streak {
    this.streaks = this.streaks.filter(({ usedAt }) => performance.now() - usedAt < STREAK_PAUSE_MS);
    const same = this.streaks.find((each) => each.place === place && start >= each.start && start <= each.end + BLOCK);
    if (same) return same;
    const before = start < BLOCK && this.streaks.find((each) => each.place < place && each.place >= place - 2);
    if (before) return Object.assign(before, { place, end: start, passed: before.passed + SMALL_REQUEST });
    const streak = { place, start, end: start, passed: 0, usedAt: Infinity };
    this.streaks.push(streak);
    // Of too many, the one that has come least far is the least likely to be a scan.
    this.streaks.sort((a, b) => b.passed - a.passed);
    if (this.streaks.length > MOST_STREAKS) this.streaks.splice(-2, 1);
    return streak;
  }

  private fetchAhead(first: OpenFile, from: number, length: number): void {
    let file: OpenFile | undefined = first;
    for (let start = from, left = length; file && left > 0; start = 0, file = this.files[file.place + 1]) {
      const { size } = file.object;
      const last = start + left >= size ? size : roundDown(start + left, LARGE_REQUEST);
      for (let at = start; at < last; at = roundDown(at, LARGE_REQUEST) + LARGE_REQUEST)
        this.blocksOf(file, at, Math.min(last, roundDown(at, LARGE_REQUEST) + LARGE_REQUEST), 0);
      left -= Math.max(SMALL_REQUEST, size - start);
    }
  }

  /** The blocks from `start` to `end`. Each gap among them is one request, of `least` bytes if so many are missing. */
  private blocksOf(file: OpenFile, start: number, end: number, least: number): Promise<Uint8Array>[] {
    const { size } = file.object;
    const keyAt = (at: number) => `${file.serial} ${at}`;
    const isMissing = (at: number) => at >= 0 && at < size && !blocks.has(keyAt(at));
    const found: Promise<Uint8Array>[] = [];
    for (let at = roundDown(start, BLOCK); at < end; ) {
      const cached = blocks.get(keyAt(at));
      if (cached) {
        found.push(cached);
        at += BLOCK;
        continue;
      }
      let from = at;
      let to = at + BLOCK;
      while (to < Math.max(end, at + least) && isMissing(to)) to += BLOCK;
      // Zip and Parquet files are read backwards from their ends.
      while (to >= size && to - from < least && isMissing(from - BLOCK)) from -= BLOCK;
      const request = this.fetchRange(file.object, from, Math.min(to, size));
      for (let offset = 0; from + offset < to; offset += BLOCK) {
        const key = keyAt(from + offset);
        const block = request.then((bytes) => bytes.subarray(offset, offset + BLOCK));
        block.catch(() => blocks.delete(key));
        blocks.set(key, block);
        if (from + offset >= at && from + offset < end) found.push(block);
      }
      at = to;
    }
    return found;
  }
}
