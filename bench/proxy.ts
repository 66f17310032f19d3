import { execFileSync, fork } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { request } from 'node:http';
import { fileURLToPath } from 'node:url';
import { launchApp, runCli, tempFolder } from '../src/testing/processes';
import { now } from './paced-upstream';
import { median, medianOf, report } from './report';
import { peakMegabytes } from './runs';
import { sized } from './size';

const STREAMS = sized(256, 4);
const ROUNDS = sized(3, 1);
const SECONDS = sized(6, 0.2);
const EXCHANGES = sized(10_000, 250);
const LONG_STREAM_EVENTS = sized(400_000, 2000);

let asked = 0;

async function launch(file, ...args) {
  const child = fork(fileURLToPath(new URL(file, import.meta.url)), args);
  const [{ url }] = await once(child, 'message');
  return Object.assign(child, { url });
}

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
  for (let round = 0; round < ROUNDS; round++)
    rounds.push([await load(direct, rate, seconds), await load(proxied, rate, seconds)]);
  const of = (measure) => median(rounds.map(([plain, through]) => measure(plain, through)));
  return {
    added: of((a, b) => b.delay - a.delay),
    direct: of((a) => a.perSecond),
    kept: of((a, b) => (100 * b.perSecond) / a.perSecond),
  };
}

const residentMb = (pid) => (Number(execFileSync('ps', ['-o', 'rss=', '-p', String(pid)])) * 1024) / 1e6;

/** User and system time of all the process's threads. Linux counts it in hundredths of a second. */
function processorSeconds(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ');
  return (Number(fields[11]) + Number(fields[12])) / 100;
}

/** In microseconds, with each call's start and its saving shared among its events. */
async function timePerEvent(base, pid) {
  const before = processorSeconds(pid);
  await load(base, 50, SECONDS);
  return (1e6 * (processorSeconds(pid) - before)) / (STREAMS * 50 * SECONDS);
}

async function processorTime(upstreamUrl, through, pid) {
  const bare = await launch('bare-relay.ts', upstreamUrl);
  await load(bare.url, 50, sized(1, 0.1));
  const { kept } = await compare(upstreamUrl, bare.url, 50, SECONDS);
  report('A relay that reads nothing: share of direct throughput', kept, '%');
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++)
    rounds.push({ bare: await timePerEvent(bare.url, bare.pid), ours: await timePerEvent(through, pid) });
  bare.kill();
  report('Proxy at that load: processor time for each event', median(rounds.map(({ ours }) => ours)), ' µs');
  report('That, over the time of a relay that reads nothing', median(rounds.map((of) => of.ours / of.bare)), '×');
}

/** The peak includes the saving. The process is killed as soon as the client has the end. */
async function longStream(upstreamUrl) {
  const dataDir = tempFolder();
  const app = await launchApp(['--upstream', upstreamUrl, '--data-dir', dataDir]);
  await call(`${app.url}/proxy/default`, { events: 20 });
  const before = residentMb(app.pid);
  let mb = 0;
  await call(`${app.url}/proxy/default`, { events: LONG_STREAM_EVENTS }, (data) => {
    mb += data.length / 1e6;
  });
  const added = peakMegabytes(app) - before;
  await app.stop('SIGKILL');
  report(`Proxy memory for each byte of one ${Math.round(mb)} MB stream, at its peak`, added / mb, ' bytes', {
    atMost: 2,
  });
  const [file] = readdirSync(`${dataDir}/recordings`);
  const { response } = JSON.parse(readFileSync(`${dataDir}/recordings/${file}`, 'utf8').trim().split('\n').at(-1));
  report('Of that stream, missing from the recording', Math.round(1e6 * mb) - response.join('').length, ' bytes', {
    atMost: 0,
  });
}

async function memory(upstreamUrl) {
  const dataDir = tempFolder();
  const app = await launchApp(['--upstream', upstreamUrl, '--data-dir', dataDir]);
  const readings = [];
  for (let done = 0; done < EXCHANGES; done += 50) {
    await Promise.all(Array.from({ length: 50 }, () => call(`${app.url}/proxy/default`, { events: 20 })));
    readings.push(residentMb(app.pid));
  }
  await app.stop('SIGKILL');
  const fifth = readings.length / 5;
  const early = median(readings.slice(1.5 * fifth, 2.5 * fifth));
  const late = median(readings.slice(-fifth));
  report('Proxy memory around exchange 4,000', early, ' MB');
  report('Proxy memory around exchange 9,000, against that', late / early, '×', { atMost: 1.15 });
  const recorded = runCli(['show', `${dataDir}/recordings`, '--json'])
    .json()
    .filter(({ reply }) => reply.finishReason === 'stop');
  report('Exchanges missing from the recording, of 10,000', EXCHANGES - recorded.length, '', { atMost: 0 });
}

export async function proxy() {
  const upstream = await launch('paced-upstream.ts');
  const { url } = upstream;
  const app = await launchApp(['--upstream', url]);
  const through = `${app.url}/proxy/default`;
  try {
    await load(through, 50, sized(1, 0.1));
    report(
      'Proxy, 256 streams at 10 events/s: median delay added',
      (await compare(url, through, 10, sized(4, 0.2))).added,
      ' ms',
      {
        atMost: 2,
      },
    );
    const { direct, kept, added } = await compare(url, through, 50, SECONDS);
    report('Direct, 256 streams at 50 events/s: events a second', direct, '');
    report('Proxy at that load: share of direct throughput', kept, '%', { atLeast: 92 });
    report('Proxy at that load: median delay added', added, ' ms');
    await processorTime(url, through, app.pid);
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
    await longStream(url);
    await memory(url);
  } finally {
    await app.stop();
    upstream.kill();
  }
}
