import type { Checker } from './checker';
import type { ByteSource } from './files/source';
import type { Thread } from './measure-all';
import type { NoteStore } from './notes';
import type { RowThread } from './read-ahead';

/** A decoded copy of a file. It is only a cache: a read that fails or falls short is made again from the file. */
export interface Spill {
  read(start: number, end: number): Promise<Uint8Array>;
}

/** What the server can do for an index and a browser cannot. Everything works without it, only more slowly. */
export interface Platform {
  /** Of what a scan has read. Without it, a file that grows is read again from its start. */
  checksum?(bytes: Uint8Array, seed: number): number;
  /** For the entries of a zip. */
  crc32?(bytes: Uint8Array, seed: number): number;
  /** Four times as fast as the JavaScript decoder, but it takes only whole frames. */
  unzstdFrame?(frame: Uint8Array, size: number): Promise<Uint8Array>;
  /** Lets an index check each rollout while it has it parsed. */
  checker?: Checker;
  /** Starts threads that read, measure and check as this one does, for one pass over a large run. */
  startThreads?(most?: number): (Thread & RowThread)[];
  /** The key that `--messages-key` names, for a chat log that has several lists of them. */
  messagesKey?: string;
  notes?: NoteStore;
  spills?: {
    open(stored: ByteSource): Promise<Spill | undefined>;
    create(
      stored: ByteSource,
    ): Promise<(Spill & { append(bytes: Uint8Array): Promise<void>; finish(): Promise<void> }) | undefined>;
  };
  /** The run's saved index. `read` gives nothing for one that is damaged or from another build. */
  cache?: { read(): Promise<Uint8Array | undefined>; write(parts: Uint8Array[]): Promise<void> };
}
