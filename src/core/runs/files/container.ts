import type { Platform } from '../platform';
import type { RunFile } from '../run-files';
import type { ByteSource, Chunks } from './source';

/** A file's bytes, after any decompression. */
export interface Input {
  file: RunFile;
  /** The first 64 KiB. */
  head: Uint8Array;
  /** Set if the bytes can be read at any offset. */
  direct?: ByteSource;
  chunks(size?: number): Chunks;
  compressed: boolean;
}

export interface StoredRecord {
  /** What `read` takes to find it again. The container chooses the unit: bytes of text, or entries of a zip. */
  start: number;
  end: number;
  /** Valid only until the next batch is asked for. Absent if it is too large, or has a `fault`. */
  bytes?: Uint8Array;
  fault?: string;
  /** False for a last line with no newline, which its writer may not have finished. */
  terminated: boolean;
}

/** An open file's records, as UTF-8. */
export interface RecordReader {
  /** In batches. Only a reader with `direct` can start anywhere but at 0. */
  records(from: number): AsyncIterable<StoredRecord[]>;
  read: ByteSource['read'];
  /** The text that `start` and `end` are offsets into, if the scan of a file that grew can resume in it. */
  direct?: ByteSource;
  /** Neighbouring records can be read as one block of text, which a search relies on. */
  contiguous?: boolean;
  /** Its records are not lines of the file, so they are numbered as records. */
  countsRecords?: boolean;
  compressed?: boolean;
}

/** One way for a file to hold records. It knows no format: it asks the importers where it has to. */
export interface Container {
  /** Undefined for a file of another kind. Throws, naming the cause, for one that cannot be read. */
  open(input: Input, platform: Platform): Promise<RecordReader | undefined>;
}
