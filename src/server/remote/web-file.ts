import { withoutSecrets } from './address';
import { type Answer, createGetter, parseContentRange, partOf, rangeHeader } from './http';
import type { StoreAddress } from './store';

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function describe({ status, header, bytes }: Answer) {
  // Only an empty file has no first byte.
  const size = status === 416 ? 0 : status === 206 ? parseContentRange(header('content-range'))?.size : bytes.length;
  if (size === undefined) throw new Error('the server does not say how large the file is');
  const modified = Date.parse(header('last-modified') ?? '') || undefined;
  return { size, modified, version: header('etag') ?? modified?.toString() };
}

/** A store of one file. Nothing beside it is asked for, since its address may be signed for it alone. */
export function openWebFile(address: string): StoreAddress {
  if (!URL.canParse(address)) throw new Error('this is not a valid address; in a password, write / ? # as %2F %3F %23');
  const url = new URL(address);
  const login = Buffer.from(`${decoded(url.username)}:${decoded(url.password)}`).toString('base64');
  const get = createGetter(
    url.username || url.password ? { authorization: `Basic ${login}` } : {},
    url.search ? 'if the address is signed, it may have expired' : '',
  );
  const target = url.origin + url.pathname + url.search;
  const file = decoded(url.pathname).split('/').findLast(Boolean) ?? url.host;
  /** From a server that ignores `Range`. It is not fetched again, and so is not followed. */
  let whole: Answer | undefined;
  return {
    key: file,
    nameOf: () => withoutSecrets(address),
    store: {
      list: async () => [],
      async stat(key) {
        if (key !== file) return undefined;
        // A presigned address is good for GET alone.
        const answer = whole ?? (await get(target, rangeHeader(0, 1), [404, 416]));
        if (answer.status === 404) return undefined;
        if (answer.header('content-type')?.startsWith('text/html'))
          throw new Error('this is a web page; give the address of the file itself');
        if (answer.status === 200) whole = answer;
        const found = describe(answer);
        // With nothing to tell an edit by, an index of the file holds for this process only.
        return { key, ...found, version: found.version ?? `unknown ${process.pid} ${performance.timeOrigin}` };
      },
      async read(object, start, end) {
        const answer = whole ?? (await get(target, rangeHeader(start, end)));
        const { size, version = object.version } = describe(answer);
        return { bytes: partOf(answer, start, end), now: { size, version } };
      },
    },
  };
}
