import { withBinaryValues } from '../formats/prime-rl/annotations';
import { toUtf8 } from '../support/bytes';
import { tryParseJson } from '../support/json';
import { recordText } from '../support/record-reader';
import { withReadErrors } from './files/containers';
import { decompressed } from './files/input';
import { type ByteSource, MAX_RECORD_BYTES, ReadError, versionOf } from './files/source';
import type { Platform } from './platform';
import { type RunFile, unpackedName } from './run-files';

const isJson = ({ name }: ByteSource) => name.endsWith('.json');

/** Binary parts only grow, so what has been read of them stays true. */
export const stampOfParts = ({ parts = [] }: RunFile) =>
  parts.map((part) => ` ${part.path} ${isJson(part) ? `${part.size} ${versionOf(part)}` : ''}`).join('');

/** Each JSON part as a line, `{file, content}`. One that cannot be parsed has no content. */
export function readJsonParts({ parts = [] }: RunFile): Promise<Uint8Array[]> {
  const reading = parts.filter(isJson).map(async (part) => {
    const bytes = await withReadErrors(part).read(0, part.size > MAX_RECORD_BYTES ? 0 : part.size);
    const text = recordText(bytes);
    // Not written out again, which would lose a NaN.
    const content = tryParseJson(text) === undefined ? 'null' : text.replace(/[\r\n]\s*/g, '');
    return toUtf8(`{"file":${JSON.stringify(part.path)},"content":${content}}`);
  });
  return Promise.all(reading);
}

/** A damaged part costs only its own values, which the importer then reports. */
function unlessReadError(error: unknown): undefined {
  if (error instanceof ReadError) throw error;
}

/** Gives a function that writes into a record of `file` the values that it keeps in binary parts. */
export async function openBinaryParts({ parts = [] }: RunFile, platform: Platform) {
  const sources = new Map<string, ByteSource>();
  for (const part of parts.filter((each) => !isJson(each))) {
    const input = await decompressed(withReadErrors(part), platform).catch(unlessReadError);
    // While a chunk is being compressed both forms are there.
    if (input?.direct) sources.set(unpackedName(part.path ?? ''), input.direct);
  }
  return async (record: Uint8Array) =>
    sources.size
      ? withBinaryValues(record, async (name, start, end) => {
          const source = sources.get(name);
          return source && end <= source.size ? source.read(start, end).catch(unlessReadError) : undefined;
        })
      : record;
}
