// What an exported file holds after its viewer. Both are written by one release, so this has no version.
import { deflateSync, inflateSync } from 'fflate';
import type { TraceReport } from '../../checks/report';
import type { Params } from '../../links/url-schema';
import { fromByteString, fromUtf8, toByteString, toUtf8 } from '../../support/bytes';
import { at } from '../../support/lists';
import { Vocabulary, type VocabularyEntry } from '../../tokenizer/vocabulary';
import type { Alternative } from '../../trace/node';
import type { Marks } from '../../trace/notes';
import type { Trace } from '../../trace/trace';

/** The part of a vocabulary that one rollout needs. */
export interface Excerpt {
  size: number;
  isPartial: boolean;
  note: string;
  /** With one character for each byte. */
  entries: [id: number, bytes: string, special: boolean][];
}

export interface EmbeddedRollout {
  trace: Trace;
  report: TraceReport;
  excerpt?: Excerpt;
}

export interface Listed {
  id: string;
  task?: string;
  step?: number;
  reward: number | null;
  marks?: Marks;
}

/** The file's last block, so a file that has it is whole. */
export interface Contents {
  title: string;
  /** In the order of their blocks. */
  rollouts: Listed[];
  /** The view and selection that the first rollout opens with. */
  opening?: Params;
}

export function vocabularyOf({ size, isPartial, note, entries }: Excerpt): Vocabulary {
  const byId = new Array<VocabularyEntry | undefined>(size);
  for (const [id, bytes, special] of entries) byId[id] = { bytes: fromByteString(bytes), special };
  return Vocabulary.fromEntries(byId, { isPartial }).withNote(note);
}

/** Starts a string that stands for something JSON lacks. */
const TAG = '~';
const COLUMNS = { Uint8Array, Uint16Array, Int32Array, Float64Array };
/** Lists with an item for each token. They are compressed, as columns are; all else can be read and searched in the file. */
const LONG_LISTS = ['pieces', 'texts', 'entries'];

const toBase64 = (bytes: Uint8Array) => btoa(toByteString(deflateSync(bytes)));
const fromBase64 = (text: string) => inflateSync(fromByteString(atob(text)));

/** Columns compress better with the first bytes of all values together, then the second, and so on. */
function transposed(bytes: Uint8Array, width: number): Uint8Array<ArrayBuffer> {
  const height = bytes.length / width;
  const turned = new Uint8Array(bytes.length);
  for (let i = 0; i < bytes.length; i++) turned[(i % width) * height + Math.floor(i / width)] = bytes[i] ?? 0;
  return turned;
}

function write(root: unknown, isInList = false): string {
  return JSON.stringify(root, function (this: Record<string, unknown>, key, value: unknown) {
    // A Buffer has been through its own `toJSON` by now.
    const own = this[key];
    if (typeof own === 'string') return own.startsWith(TAG) ? `${TAG}text:${own}` : own;
    if (typeof own === 'number') return Number.isFinite(own) ? own : `${TAG}number:${own}`;
    if (isInList) return own instanceof Uint8Array ? `${TAG}bytes:${toByteString(own)}` : value;
    if (Array.isArray(own) && LONG_LISTS.includes(key)) return `${TAG}list:${toBase64(toUtf8(write(own, true)))}`;
    if (!ArrayBuffer.isView(own)) return value;
    const [kind, Column] = Object.entries(COLUMNS).find(([, Column]) => own instanceof Column) ?? [];
    if (!Column) throw new Error(`"${key}" is a kind of column that cannot be embedded.`);
    const bytes = new Uint8Array(own.buffer, own.byteOffset, own.byteLength);
    return `${TAG}${kind}:${toBase64(transposed(bytes, Column.BYTES_PER_ELEMENT))}`;
  });
}

export function readBlock<T>(text: string): T {
  return JSON.parse(text, (key, value: unknown) => {
    if (typeof value !== 'string' || !value.startsWith(TAG)) return value;
    const kind = value.slice(TAG.length, value.indexOf(':'));
    const body = value.slice(value.indexOf(':') + 1);
    if (kind === 'text') return body;
    if (kind === 'number') return Number(body);
    if (kind === 'bytes') return fromByteString(body);
    if (kind === 'list') return readBlock<unknown[]>(fromUtf8(fromBase64(body))).map((item) => item ?? undefined);
    if (!Object.hasOwn(COLUMNS, kind)) throw new Error(`"${key}" is damaged.`);
    const [Column, bytes] = [COLUMNS[kind as keyof typeof COLUMNS], fromBase64(body)];
    return new Column(transposed(bytes, bytes.length / Column.BYTES_PER_ELEMENT).buffer);
  });
}

/** With no `<` in it, no text can end the element or start a comment. */
export const writeBlock = (kind: 'rollout' | 'contents', value: Stored | Contents) =>
  toUtf8(`<script type="application/json" class="${kind}">${write(value).replaceAll('<', '\\u003c')}</script>\n`);

/** Alternatives outweigh all else in a rollout that has them, and are much smaller as columns. */
function toColumns(rows: readonly (Alternative[] | undefined)[]) {
  const all = rows.flatMap((row) => row ?? []);
  return {
    counts: Int32Array.from(rows, (row) => row?.length ?? -1),
    ids: Int32Array.from(all, ({ tokenId }) => tokenId ?? -1),
    logprobs: Float64Array.from(all, ({ logprob }) => logprob),
    texts: all.map(({ text }) => text),
  };
}

function fromColumns({ counts, ids, logprobs, texts }: ReturnType<typeof toColumns>) {
  const all = texts.map((text, i) => ({
    text,
    tokenId: at(ids, i) < 0 ? undefined : ids[i],
    logprob: at(logprobs, i),
  }));
  let end = 0;
  return Array.from(counts, (count) => {
    end += Math.max(0, count);
    return count < 0 ? undefined : all.slice(end - count, end);
  });
}

type Stored = EmbeddedRollout & { alternatives: (ReturnType<typeof toColumns> | undefined)[] };

export const writeRollout = ({ trace, ...rest }: EmbeddedRollout) =>
  writeBlock('rollout', {
    trace: { ...trace, nodes: trace.nodes.map((node) => ({ ...node, alternatives: undefined })) },
    alternatives: trace.nodes.map(({ alternatives }) => alternatives && toColumns(alternatives)),
    ...rest,
  });

export function readRollout(text: string): EmbeddedRollout {
  const { trace, alternatives, ...rest } = readBlock<Stored>(text);
  const nodes = trace.nodes.map((node, i) =>
    alternatives[i] ? { ...node, alternatives: fromColumns(alternatives[i]) } : node,
  );
  return { ...rest, trace: { ...trace, nodes } };
}
