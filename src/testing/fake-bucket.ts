import { listen } from './fake-upstream';
import { sendRange } from './remote';

const ETAG = '"1"';

/** As much of S3 as reading a run needs: one bucket in memory, with no signatures and a listing of one page. */
export async function fakeBucket() {
  const objects = new Map();

  function listing(query) {
    const contents = [...objects.keys()]
      .filter((key) => key.startsWith(query.get('prefix') ?? '') && key > (query.get('start-after') ?? ''))
      .sort()
      .map(
        (key) => `<Contents><Key>${key}</Key><Size>${objects.get(key).length}</Size><ETag>${ETAG}</ETag></Contents>`,
      );
    return `<ListBucketResult>${contents.join('')}</ListBucketResult>`;
  }

  const server = await listen((request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'http://bucket');
    const object = objects.get(decodeURIComponent(pathname).replace(/^\/[^/]+\//, ''));
    if (searchParams.has('list-type')) response.end(listing(searchParams));
    else if (!object) response.writeHead(404).end();
    else if (request.method === 'HEAD') response.writeHead(200, { 'content-length': object.length, etag: ETAG }).end();
    else sendRange(request, response, object, { etag: ETAG });
  });
  return { ...server, put: async (key, content) => objects.set(key, content) };
}
