import { request as send } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { listen } from './fake-upstream';
import { tempFolder } from './processes';

/** Keeps the AWS SDK from this machine's credentials, from the metadata address and from AWS itself. */
export function awsEnv(endpoint, files = {}) {
  const folder = tempFolder({ config: '', credentials: '', ...files });
  return {
    AWS_ENDPOINT_URL: endpoint,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_CONFIG_FILE: `${folder}/config`,
    AWS_SHARED_CREDENTIALS_FILE: `${folder}/credentials`,
  };
}

/** Answers with the part of `content` that a request asks for. */
export function sendRange({ headers }, response, content, extra = {}) {
  const bytes = Buffer.from(content);
  const [start, last] = headers.range.match(/\d+/g).map(Number);
  if (start >= bytes.length) return response.writeHead(416).end();
  const part = bytes.subarray(start, last + 1);
  const range = `bytes ${start}-${start + part.length - 1}/${bytes.length}`;
  response.writeHead(206, { ...extra, 'content-range': range, 'content-length': part.length }).end(part);
}

/** Stands before a server on loopback, and notes its requests. `delayMs` is added to each, and one that `cuts` picks loses half its body. */
export async function startRelay(port, delayMs = 0) {
  const relay = { requests: [], cuts: (_request) => false };
  const server = await listen(async (request, response) => {
    const { method, url, headers } = request;
    const noted = { method, url, range: headers.range, isListing: url.includes('list-type'), bytes: 0 };
    relay.requests.push(noted);
    if (delayMs) await sleep(delayMs);
    const onward = send({ host: '127.0.0.1', port, method, path: url, headers }, (answer) => {
      noted.bytes = Number(answer.headers['content-length'] ?? 0);
      response.writeHead(answer.statusCode, answer.headers).on('close', () => answer.destroy());
      if (!relay.cuts(noted)) answer.pipe(response);
      else
        answer.once('data', (chunk) => response.write(chunk.subarray(0, chunk.length >> 1), () => response.destroy()));
    });
    request.pipe(onward.on('error', () => response.destroy()));
  });
  return Object.assign(relay, server);
}
