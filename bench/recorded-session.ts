import { fork, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { longConversation, opening, rendered, STYLES } from '../src/testing/agent-session';
import { listen } from '../src/testing/fake-upstream';
import { CLI, isolatedEnv, launchApp, tempFolder } from '../src/testing/processes';
import { median, report } from './report';
import { sized } from './size';

const CALLS = sized(1000, 5);
const WATCHED_CALLS = sized(40, 1);
const REPORT_USAGE = `data:text/javascript,process.on('exit',()=>console.error('usage',JSON.stringify(process.resourceUsage())))`;

/** The same conversation as verifiers stores it. */
function verifiersFile(history, withIds) {
  const nodes = history.map((message, node) => {
    const { role, content, logprobs } = message;
    const sampled = role === 'assistant';
    const ids = withIds ? rendered(message) : [];
    const mask = ids.map((_id, offset) => sampled && offset >= opening(role).length && offset < ids.length - 1);
    const parent = node ? node - 1 : undefined;
    return {
      parent,
      message: { role, content },
      sampled,
      token_ids: ids,
      mask,
      logprobs: sampled && withIds ? logprobs : [],
    };
  });
  const calls = nodes.flatMap(({ sampled }, node) =>
    sampled ? { node, model: 'Qwen/Qwen3-8B', finish_reason: 'stop' } : [],
  );
  const episode = { id: 'long', ok: true, traces: [{ id: 'long', nodes, calls, rewards: {}, ok: true }] };
  return `${tempFolder({ 'traces.jsonl': `${JSON.stringify(episode)}\n` })}/traces.jsonl`;
}

function show(path) {
  const start = performance.now();
  const { stdout, stderr } = spawnSync(process.execPath, ['--import', REPORT_USAGE, CLI, 'show', path, '--json'], {
    env: isolatedEnv(),
    encoding: 'utf8',
    maxBuffer: 2 ** 28,
  });
  const ms = performance.now() - start;
  const { turns, branches } = JSON.parse(stdout);
  if (turns !== CALLS || branches.length !== 1) throw new Error(`${path} is not one branch of ${CALLS} turns.`);
  const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(/^usage (.*)/m.exec(stderr)[1]);
  return { ms, cpuMs: (userCPUTime + systemCPUTime) / 1000, mb: maxRSS / 1000 };
}

function compareOpening(name, recording, equal) {
  const rounds = Array.from({ length: sized(5, 1) }, () => ({ ours: show(recording), theirs: show(equal) }));
  const ratio = (figure) => median(rounds.map(({ ours, theirs }) => ours[figure] / theirs[figure]));
  report(`1,000 calls ${name}: recording`, statSync(recording).size / 1e6, ' MB');
  report('  time to open', median(rounds.map(({ ours }) => ours.ms)), ' ms');
  report('  over that of an equal verifiers trace', ratio('ms'), '×', { atMost: 3 });
  report('  the same in processor time', ratio('cpuMs'), '×');
  report('  peak resident memory', median(rounds.map(({ ours }) => ours.mb)), ' MB', { atMost: 400 });
}

const post = async (url, body) => (await fetch(url, { method: 'POST', body })).arrayBuffer();

/** Asks the server for what an open trace page does, each time it is told of a change. */
async function watch(url, signal) {
  const runs = await (await fetch(`${url}/api/runs`)).json();
  const run = `${url}/api/runs/${runs.find(({ recording }) => recording?.live).id}`;
  for await (const _update of (await fetch(`${url}/api/live`, { signal })).body) {
    for (const path of [`${url}/api/runs`, `${run}/record?trace=long`]) await (await fetch(path)).arrayBuffer();
  }
}

/** How long another client's calls take while the session goes on at two calls a second. */
async function otherCalls(url, nextCall) {
  const client = fork(fileURLToPath(new URL('steady-client.ts', import.meta.url)), [`${url}/proxy/other`]);
  await once(client, 'message');
  for (let call = 0; call < WATCHED_CALLS; call++) await Promise.all([nextCall(), sleep(500)]);
  client.send('stop');
  const [times] = await once(client, 'message');
  const sorted = times.toSorted((a, b) => a - b);
  return { mean: times.reduce((sum, ms) => sum + ms) / times.length, p99: sorted[Math.floor(0.99 * sorted.length)] };
}

export async function recordedSession() {
  const history = longConversation(CALLS + 2 * WATCHED_CALLS);
  let answer;
  const upstream = await listen((request, response) => request.resume().on('end', () => response.end(answer)));
  const short = STYLES.text([], [history[2]]).response;
  const other = await listen((request, response) => request.resume().on('end', () => response.end(short)));
  for (const [name, style] of Object.entries({ 'without ids': STYLES.text, 'with ids': STYLES.ids })) {
    const dataDir = tempFolder();
    const upstreams = ['--upstream', `gpu=${upstream.url}`, '--upstream', `other=${other.url}`];
    const app = await launchApp([...upstreams, '--data-dir', dataDir]);
    let calls = 0;
    const nextCall = () => {
      const sent = 2 * ++calls;
      const { request, response } = style(history.slice(0, sent), [history[sent]]);
      answer = response;
      return post(`${app.url}/proxy/gpu/s/long/v1/chat/completions`, JSON.stringify(request));
    };
    try {
      while (calls < CALLS) await nextCall();
      const [file] = readdirSync(`${dataDir}/recordings`);
      const recording = `${tempFolder({ [file]: readFileSync(`${dataDir}/recordings/${file}`) })}/${file}`;
      compareOpening(name, recording, verifiersFile(history.slice(0, 2 * CALLS + 1), style === STYLES.ids));

      const alone = await otherCalls(app.url, nextCall);
      const watching = new AbortController();
      const watcher = watch(app.url, watching.signal).catch((error) => {
        if (!watching.signal.aborted) throw error;
      });
      const watched = await otherCalls(app.url, nextCall);
      watching.abort();
      await watcher;
      report("  another client's calls, unwatched: mean", alone.mean, ' ms');
      report('  added by watching the session: mean', watched.mean - alone.mean, ' ms', { atMost: 5 });
      report('  added by watching the session: 99th percentile', watched.p99 - alone.p99, ' ms');
    } finally {
      await app.stop();
    }
  }
  await Promise.all([upstream.stop(), other.stop()]);
}
