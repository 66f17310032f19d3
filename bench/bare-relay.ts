// Run as its own process. The least that a proxy on Node's HTTP can do: it passes bytes on, and reads and keeps nothing.
import { request } from 'node:http';
import { listen } from '../src/testing/fake-upstream';

const { url } = await listen((incoming, outgoing) => {
  const relay = (response) => response.pipe(outgoing.writeHead(response.statusCode, response.headers));
  incoming.pipe(request(process.argv[2] + incoming.url, { method: incoming.method }, relay));
});
process.send({ url });
