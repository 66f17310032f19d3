import { createHash } from 'node:crypto';
import { listen, sendJson } from './fake-upstream';

const digest = (kind, ...parts) => parts.reduce((hash, part) => hash.update(part), createHash(kind)).digest('hex');

/** A Hugging Face hub where every model has `files`. `tamper(path, bytes, response)` may answer a download in its own way. */
export async function fakeHub(files, tamper = () => false) {
  const downloads = [];
  const listing = Object.entries(files).map(([path, content]) => {
    const size = Buffer.byteLength(content);
    const lfs = path.includes('.onnx') ? { oid: digest('sha256', content) } : undefined;
    return { type: 'file', path, size, lfs, oid: lfs ? '0' : digest('sha1', `blob ${size}\0`, content) };
  });
  const server = await listen(({ url, method, headers }, response) => {
    if (url.startsWith('/api/models/')) return sendJson(response, listing);
    const path = url.split('/resolve/main/')[1];
    if (!(path in files)) return sendJson(response, {}, 404);
    if (method === 'HEAD') return response.writeHead(200, { 'x-repo-commit': 'c'.repeat(40) }).end();
    const from = Number(/\d+/.exec(headers.range ?? '0'));
    const bytes = Buffer.from(files[path]).subarray(from);
    downloads.push([path, from]);
    response.statusCode = from ? 206 : 200;
    response.setHeader('content-length', bytes.length);
    if (!tamper(path, bytes, response)) response.end(bytes);
  });
  return { ...server, downloads, env: { HF_ENDPOINT: server.url, HF_HUB_OFFLINE: '' } };
}
