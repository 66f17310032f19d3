import { execFileSync, fork } from 'node:child_process';
import { once } from 'node:events';
import { request } from 'node:http';
import { fileURLToPath } from 'node:url';
import { launchApp, runCli, tempFolder } from '../src/testing/processes';
import { now } from './paced-upstream';
import { median, medianOf, report } from './report';

const STREAMS = 256;
const EXCHANGES = 10_000;

let asked = 0;

function call(base, fields, onData) {
  return new Promise((resolve, reject) => {
    const outgoing = request(`${base}/v1/chat/completions`, { method: 'POST' }, (response) => {
      response
        .on('data', (data) => onData?.(data, outgoing))
        .on('close', resolve)
        .on('error', resolve);
    });
    outgoing
      .on('error', reject)
      .end(JSON.stringify({ ...fields, stream: true, messages: [{ role: 'user', content: `Question ${asked++}` }] }));
  });
}

/** Delay is from the upstream's write to the client's read. */
async function load(base, rate, seconds) {
  const delays = [];
  const note = (data) => {
    const arrived = now();
    for (const [, sent] of data.toString('latin1').matchAll(/"sent":([\d.]+)\}/g)) delays.push(arrived - Number(sent));
  };
  const start = now();
  await Promise.all(Array.from({ length: STREAMS }, () => call(base, { events: rate * seconds, rate }, note)));
  return { delay: median(delays), perSecond: (1000 * delays.length) / (now() - start) };
}

async function compare(direct, proxied, rate, seconds) {
  const rounds = [];
  for (let round = 0; round < 3; round++)
    rounds.push([await load(direct, rate, seconds), await load(proxied, rate, seconds)]);
  const of = (measure) => median(rounds.map(([plain, through]) => measure(plain, through)));
  return {
    added: of((a, b) => b.delay - a.delay),
    direct: of((a) => a.perSecond),
    kept: of((a, b) => (100 * b.perSecond) / a.perSecond),
  };
}

const residentMb = (pid) => Number(execFileSync('ps', ['-o', 'rss=', '-p', String(pid)])) / 1000;

async function memory(upstreamUrl) {
  const dataDir = tempFolder();
  const app = await launchApp(['--upstream', upstreamUrl, '--data-dir', dataDir]);
  const readings = [];
  for (let done = 0; done < EXCHANGES; done += 50) {
    await Promise.all(Array.from({ length: 50 }, () => call(`${app.url}/proxy/default`, { events: 20 })));
    readings.push(residentMb(app.pid));
  }
  await app.stop('SIGKILL');
  const early = median(readings.slice(60, 100));
  const late = median(readings.slice(-40));
  report('Proxy memory around exchange 4,000', early, ' MB');
  report('Proxy memory around exchange 9,000, against that', late / early, '×', { atMost: 1.15 });
  const recorded = runCli(['show', `${dataDir}/recordings`, '--json'])
    .json()
    .filter(({ reply }) => reply.finishReason === 'stop');
  report('Exchanges missing from the recording, of 10,000', EXCHANGES - recorded.length, '', { atMost: 0 });
}

export async function proxy() {
  const upstream = fork(fileURLToPath(new URL('paced-upstream.ts', import.meta.url)));
  const [{ url }] = await once(upstream, 'message');
  const app = await launchApp(['--upstream', url]);
  const through = `${app.url}/proxy/default`;
  try {
    await load(through, 50, 1);
    report('Proxy, 256 streams at 10 events/s: median delay added', (await compare(url, through, 10, 4)).added, ' ms', {
      atMost: 2,
    });
    const { direct, kept, added } = await compare(url, through, 50, 6);
    report('Direct, 256 streams at 50 events/s: events a second', direct, '');
    report('Proxy at that load: share of direct throughput', kept, '%', { atLeast: 85 });
    report('Proxy at that load: median delay added', added, ' ms');
    const abortDelay = await medianOf(21, async () => {
      let leftAt;
      const leave = (_data, outgoing) => {
        leftAt ??= now();
        outgoing.destroy();
      };
      const [[{ closedAt }]] = await Promise.all([
        once(upstream, 'message'),
        call(through, { events: 1000, rate: 10, reportsClose: true }, leave),
      ]);
      return closedAt - leftAt;
    });
    report('From a client leaving to its upstream being closed', abortDelay, ' ms', { atMost: 50 });
    await app.stop();
    await memory(url);
  } finally {
    await app.stop();
    upstream.kill();
  }
}
