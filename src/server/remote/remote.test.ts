import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import fc from 'fast-check';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { listen, sendJson } from '../../testing/fake-upstream';
import { jsonLines, longEpisode } from '../../testing/generate';
import { launchApp, runCliAsync, tempFolder } from '../../testing/processes';
import { sendRange } from '../../testing/remote';
import { openPath } from '../runs/open-path';
import { RunIds } from '../runs/run-ids';
import { withoutSecrets } from './address';
import { Listing } from './listing';
import { RangeReader } from './range-reader';

const MIB = 2 ** 20;
const episodes = (...ids) => jsonLines(ids.map((id) => longEpisode(id, 40, 40)));
const digest = (content) => createHash('sha1').update(content).digest('hex');

async function serve(handler) {
  const requests = [];
  const server = await listen((request, response) => handler(request, response, requests.push(request)));
  onTestFinished(server.stop);
  return { ...server, requests };
}

const serveFile = (content) =>
  serve((request, response) => sendRange(request, response, content(), { etag: digest(content()) }));

async function open(path, cache = tempFolder()) {
  const run = await openPath({ id: 'run', path }, cache, false);
  await run.ready();
  return run;
}

/** Lets the next look at a store happen at once. */
function wait(seconds) {
  const later = performance.now() + 1000 * seconds;
  vi.spyOn(performance, 'now').mockReturnValue(later);
}

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

it.each([
  ['https://me:pass@host:8443/a/b.jsonl?X-Amz-Signature=abc#x', 'https://host:8443/a/b.jsonl'],
  ['https://token@host/a@b.jsonl', 'https://host/a@b.jsonl'],
  ['https://me:p/a?s@s@host/a.jsonl', 'https://host/a.jsonl'],
  ['http://[::1]:80/a@b', 'http://[::1]:80/a@b'],
  ['s3://id:se/cret@bucket/why?.jsonl', 's3://bucket/why?.jsonl'],
  ['hf://datasets/lab/runs@v2/a.jsonl', 'hf://datasets/lab/runs@v2/a.jsonl'],
  ['me:pass@folder?', 'me:pass@folder?'],
])('shows %s as %s', (path, shown) => expect(withoutSecrets(path)).toBe(shown));

describe('a file on the web', () => {
  it('is read by range, followed as it grows, and kept while its server is away', async () => {
    let content = episodes('a', 'b');
    let isAway = false;
    const { url, requests } = await serve((request, response) =>
      isAway ? sendJson(response, {}, 403) : sendRange(request, response, content, { etag: digest(content) }),
    );
    const run = await open(`${url}/my%20run/traces.jsonl`);
    expect(await run.info()).toMatchObject({ rollouts: 2, skippedCount: 0 });
    expect(requests.map((each) => each.url)).toEqual(Array(2).fill('/my%20run/traces.jsonl'));
    content += episodes('c');
    wait(6);
    await run.refresh();
    expect(await run.matching('')).toEqual(['a', 'b', 'c']);
    isAway = true;
    wait(6);
    await run.refresh();
    expect(await run.matching('')).toEqual(['a', 'b', 'c']);
  });

  it('is indexed again after an edit that keeps its size, and otherwise reopens from its first byte', async () => {
    let content = episodes('a');
    const { url, requests } = await serveFile(() => content);
    const [path, folder] = [`${url}/a.jsonl`, tempFolder()];
    const id = await new RunIds(folder).ofPath(`${path}?signature=1`);
    await open(`${path}?signature=1`, folder);
    requests.length = 0;
    expect(await new RunIds(folder).ofPath(`${path}?signature=2`)).toBe(id);
    expect(await (await open(`${path}?signature=2`, folder)).matching('')).toEqual(['a']);
    expect(requests.slice(0, 2).map(({ headers }) => headers.range)).toEqual(['bytes=0-0', 'bytes=0-0']);
    content = episodes('z');
    expect(await (await open(path, folder)).matching('')).toEqual(['z']);
    expect(await new RunIds(folder).ofPath(path)).not.toBe(id);
  });

  it('is not read on once it has been replaced', async () => {
    const { url } = await serve((request, response, count) =>
      sendRange(request, response, episodes('a'), { etag: `${count}` }),
    );
    const { skipped } = await (await open(`${url}/a.jsonl`)).info();
    expect(skipped).toMatchObject([{ cause: 'not read: it was replaced while it was being read', isUnread: true }]);
  });

  it('is fetched once from a server that ignores ranges', async () => {
    const { url, requests } = await serve((_request, response) => response.end(episodes('a', 'b')));
    expect(await (await open(`${url}/a.jsonl`)).matching('')).toEqual(['a', 'b']);
    expect(requests).toHaveLength(1);
  });

  it('is asked for again after a busy answer or a cut body', async () => {
    const { url } = await serve((request, response, count) => {
      if (count === 1) sendJson(response, {}, 503);
      else if (count === 3) response.writeHead(206, { 'content-length': 99 }).write('{', () => response.destroy());
      else sendRange(request, response, episodes('a'));
    });
    expect(await (await open(`${url}/a.jsonl`)).info()).toMatchObject({ rollouts: 1, skippedCount: 0 });
  });

  it.each([
    [404, {}, 'no such file or folder'],
    [403, {}, 'access is denied (HTTP 403); if the address is signed, it may have expired'],
    [200, { 'content-type': 'text/html' }, 'this is a web page; give the address of the file itself'],
  ])('names the cause of HTTP %i', async (status, headers, cause) => {
    const { url } = await serve((_request, response) => response.writeHead(status, headers).end());
    await expect(open(`${url}/a.jsonl?signature=1`)).rejects.toMatchObject({ message: `${url}/a.jsonl: ${cause}` });
  });

  it('sends its password and signature to its server, and to no answer, export, file or log', async () => {
    const { port, requests } = await serveFile(() => `${episodes('a')}not JSON\n`);
    const [address, data] = [`http://me:s%2FSECRET@127.0.0.1:${port}/a.jsonl?signature=SECRET`, tempFolder()];
    const app = await launchApp([address, '--data-dir', data]);
    onTestFinished(() => app.stop());
    const [{ id }] = await (await fetch(`${app.url}/api/runs`)).json();
    const seen = [];
    for (const route of ['/record?trace=a', '', '/export?format=html']) {
      const response = await fetch(`${app.url}/api/runs/${id}${route}`);
      expect(response.status).toBe(200);
      seen.push(await response.text(), ...response.headers.values());
    }
    await app.stop();
    const { stderr } = await runCliAsync(['show', address, '--trace', 'absent']);
    expect(stderr).toContain(`http://127.0.0.1:${port}/a.jsonl has no trace`);
    for (const file of readdirSync(data, { recursive: true, withFileTypes: true }))
      if (file.isFile()) seen.push(readFileSync(`${file.parentPath}/${file.name}`, 'latin1'));
    expect([...seen, stderr, app.output()].filter((text) => text.includes('SECRET'))).toEqual([]);
    expect(new Set(requests.map(({ url, headers }) => `${url} ${headers.authorization}`))).toEqual(
      new Set([`/a.jsonl?signature=SECRET Basic ${btoa('me:s/SECRET')}`]),
    );
  });
});

describe('a dataset on the hub', () => {
  /** `revisions` maps each to its files. As on the hub, listings come in pages and files from another origin. */
  async function fakeDataset(revisions) {
    const commits = new Map();
    const storage = await serve((request, response) => {
      const [, commit, ...path] = request.url.split('/').map(decodeURIComponent);
      sendRange(request, response, commits.get(commit)[path.join('/')]);
    });
    const hub = await serve(({ url, headers }, response) => {
      if (headers.authorization !== 'Bearer hf_token') return sendJson(response, {}, 401);
      const { pathname, searchParams } = new URL(url, 'http://hub');
      const [, route, name, path] = /datasets\/lab\/runs\/(\w+)\/([^/]+)\/?(.*)/.exec(pathname);
      if (route === 'resolve') return response.writeHead(302, { location: `${storage.url}/${name}/${path}` }).end();
      if (route === 'revision') {
        const files = revisions[decodeURIComponent(name)];
        if (!files) return sendJson(response, {}, 404);
        commits.set(digest(JSON.stringify(files)), { ...files });
        return sendJson(response, { sha: digest(JSON.stringify(files)) });
      }
      const prefix = path && `${decodeURIComponent(path)}/`;
      const entries = Object.entries(commits.get(name))
        .filter(([file]) => file.startsWith(prefix))
        .map(([path, content]) => ({ type: 'file', path, size: content.length, oid: digest(content) }));
      const page = Number(searchParams.get('cursor'));
      if (page + 1 < entries.length)
        response.setHeader('link', `<${hub.url}${pathname}?cursor=${page + 1}>; rel="next"`);
      sendJson(response, entries.slice(page, page + 1), entries.length ? 200 : 404);
    });
    const env = { HF_ENDPOINT: hub.url, HF_TOKEN: 'hf_token', HF_HOME: tempFolder() };
    const unset = ['HF_HUB_OFFLINE', 'HF_HUB_DISABLE_IMPLICIT_TOKEN', 'HF_TOKEN_PATH', 'HUGGING_FACE_HUB_TOKEN'];
    for (const name of unset) vi.stubEnv(name, '');
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
    return { hub, storage };
  }

  it('opens whole, by folder, by file and by revision, and keeps the token from the storage', async () => {
    const { storage } = await fakeDataset({
      main: { 'a.jsonl': episodes('a'), 'run 1/b.jsonl': episodes('b'), 'run 1/c#.jsonl': episodes('c') },
      'refs/pr/3': { 'data/d.jsonl': episodes('d') },
      'team/try': { 'e.jsonl': episodes('e') },
    });
    const idsAt = async (rest) => (await (await open(`hf://datasets/lab/runs${rest}`)).matching('')).join('');
    const paths = ['', '/run 1', '/run 1/c#.jsonl', '@refs/pr/3/data', '@team%2Ftry'];
    expect(await Promise.all(paths.map(idsAt))).toEqual(['abc', 'bc', 'c', 'd', 'e']);
    expect(new Set(storage.requests.map(({ headers }) => headers.authorization))).toEqual(new Set([undefined]));
  });

  it('is listed again only after a commit', async () => {
    const main = { 'a.jsonl': episodes('a') };
    const { hub } = await fakeDataset({ main });
    const run = await open('hf://datasets/lab/runs');
    hub.requests.length = 0;
    wait(6);
    await run.refresh();
    expect(hub.requests).toHaveLength(1);
    main['a.jsonl'] = episodes('z');
    wait(6);
    await run.refresh();
    expect(await run.matching('')).toEqual(['z']);
  });

  it('names what is missing', async () => {
    await fakeDataset({ main: { 'a.jsonl': episodes('a') } });
    await expect(open('hf://datasets/lab/runs@v9')).rejects.toThrow('it has no revision "v9"');
    await expect(open('hf://datasets/lab/runs/b')).rejects.toThrow('no such file or folder');
    await expect(open('hf://lab/runs')).rejects.toThrow('write it as hf://datasets/');
    vi.stubEnv('HF_TOKEN', '');
    await expect(open('hf://datasets/lab/runs')).rejects.toThrow('private, gated or unknown, and HF_TOKEN is not set');
  });
});

describe('reading by range', () => {
  const content = Buffer.alloc(40 * MIB, digest('a').slice(3));
  function reader() {
    const fetched = [];
    const ranges = new RangeReader(async ({ key }, start, end) => {
      fetched.push({ key, start, end });
      return content.subarray(start, end);
    });
    return { fetched, open: (size, key = 'a') => ranges.open({ key, size }) };
  }

  it('gives the bytes that were asked for, in any order', () => {
    const offset = fc.oneof(
      fc.nat(6 * MIB),
      fc.nat(24).map((quarters) => (quarters * MIB) / 4),
    );
    const property = fc.asyncProperty(offset, fc.array(fc.tuple(offset, offset)), async (size, reads) => {
      const read = reader().open(size);
      const check = async ([start, length]) => {
        const end = start + length;
        expect(
          content
            .subarray(0, size)
            .subarray(start, end)
            .equals(await read(start, end)),
        ).toBe(true);
      };
      await Promise.all(reads.map(check));
    });
    return fc.assert(property, { seed: 1, numRuns: 30 });
  });

  it('fetches a scan ahead, in large parts, and no byte twice', async () => {
    const { fetched, open } = reader();
    const read = open(content.length);
    for (let at = 0; at < 20 * MIB; at += 100_001) await read(at, at + 100_000);
    expect(fetched.at(-1).end).toBeGreaterThan(32 * MIB);
    expect(fetched.length).toBeLessThan(15);
    expect(fetched.slice(1).map(({ start }) => start)).toEqual(fetched.slice(0, -1).map(({ end }) => end));
  });

  it('fetches on into the next files', async () => {
    const { fetched, open } = reader();
    const reads = Array.from({ length: 100 }, (_, i) => open(1000, `${i}`));
    for (const read of reads.slice(0, 30)) await read(0, 1000);
    expect(fetched.map(({ key }) => Number(key))).toEqual([...Array(53).keys()]);
  });

  it('takes one request for a lone record', async () => {
    const { fetched, open } = reader();
    await open(content.length)(9 * MIB, 29 * MIB);
    expect(fetched).toEqual([{ key: 'a', start: 9 * MIB, end: 29 * MIB }]);
  });
});

it('looks at the end of each series in a long listing, and seldom at all of it', async () => {
  const steps = (name) => Array.from({ length: 300 }, (_, i) => ({ key: `${name}/${100 + i}`, size: 1, modified: i }));
  let objects = [...steps('eval'), ...steps('train')];
  const list = vi.fn(async () => objects);
  const listAfter = async (_prefix, after, limit) => objects.filter(({ key }) => key > after).slice(0, limit);
  const listing = new Listing({ list, listAfter }, '');
  await listing.current();
  const added = (key) => ({ key, size: 1, modified: 300 });
  objects = [...steps('eval').slice(1), added('eval/400'), ...steps('train'), added('train/400')];
  expect((await listing.current()).size).toBe(600);
  wait(6);
  expect([(await listing.current()).size, list.mock.calls.length]).toEqual([602, 1]);
  wait(30);
  expect([(await listing.current()).size, list.mock.calls.length]).toEqual([601, 2]);
});
