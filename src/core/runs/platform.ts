import type { Checker } from './checker';
import type { ByteSource } from './files/source';

/** A decoded copy of a file. It is only a cache: a read that fails or falls short is made again from the file. */
export interface Spill {
  read(start: number, end: number): Promise<Uint8Array>;
}

/** What the server can do for an index and a browser cannot. Everything works without it, only more slowly. */
export interface Platform {
  /** One character a byte, which is twice as fast to make and to parse as UTF-8. */
  latin1?(bytes: Uint8Array): string;
  find?(haystack: Uint8Array, needle: Uint8Array, from: number): number;
  /** WebAssembly is four times as fast, but the page's content policy does not allow it. */
  unzstdFrame?(frame: Uint8Array, size: number): Promise<Uint8Array>;
  /** Lets an index check each rollout while it has it parsed. */
  checker?: Checker;
  spills?: {
    open(stored: ByteSource): Promise<Spill | undefined>;
    create(
      stored: ByteSource,
    ): Promise<(Spill & { append(bytes: Uint8Array): Promise<void>; finish(): Promise<void> }) | undefined>;
  };
  /** The run's saved index. `read` gives nothing for one that is damaged or from another build. */
  cache?: { read(): Promise<Uint8Array | undefined>; write(parts: Uint8Array[]): Promise<void> };
}
