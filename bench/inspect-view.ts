import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { baselinesPython } from '../scripts/programs.js';
import { freePort } from '../src/testing/fake-upstream';
import { projectPath, qwen3 } from '../src/testing/fixtures';
import { jsonLines, longEpisode } from '../src/testing/generate';
import { isolatedEnv, launchApp, tempFolder } from '../src/testing/processes';
import { withPage } from './browser';
import { median, report } from './report';
import { isTiny, sized } from './size';

const CONVERSATIONS = sized(200, 3);
const ROUNDS = sized(5, 1);
const nameOf = (position) => `rollout-${String(position).padStart(3, '0')}`;
/** Near the top, so that neither list has to be scrolled. */
const LONG = nameOf(2);
/** Nobody clicks in the instant that a list appears. */
const PAUSE_BEFORE_CLICK_MS = sized(1000, 0);

function conversation(position) {
  const name = nameOf(position);
  // The length seeds the text, so no two are asked for the same length.
  const episode = name === LONG ? longEpisode(name, sized(128_000, 4000)) : longEpisode(name, 2000 - position, 1000);
  for (const node of episode.traces[0].nodes) {
    node.message.content = Buffer.concat(node.token_ids.slice(3, -1).map((id) => qwen3().bytesOf(id))).toString();
  }
  return episode;
}

function python(...args) {
  if (!existsSync(baselinesPython)) throw new Error('Run `node scripts/setup.js baselines`.');
  return [baselinesPython, args, { env: isolatedEnv(), cwd: tempFolder(), encoding: 'utf8' }];
}

async function launchInspectView(log) {
  const port = await freePort();
  const flags = ['--log-dir', dirname(log), '--host', '127.0.0.1', '--port', `${port}`];
  const [program, args, options] = python('-m', 'inspect_ai', 'view', 'start', ...flags);
  const child = spawn(program, args, { ...options, stdio: ['ignore', 'ignore', 'inherit'] });
  const exited = once(child, 'exit');
  const stop = () => child.kill() && exited;
  const url = `http://127.0.0.1:${port}`;
  // It prints its link before it listens.
  for (let attempt = 0; attempt < 3000 && child.exitCode === null; attempt++) {
    if (await fetch(url, { method: 'HEAD' }).catch(() => undefined)) return { url, stop };
    await sleep(20);
  }
  await stop();
  throw new Error('Inspect View did not start.');
}

/** Runs in the page: the time from `click`, if any, to the end of the first frame in which `within` has `text`. */
async function untilPainted({ within, text, click }) {
  const painted = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const find = (selector, part) =>
    [...document.querySelectorAll(selector)].find((element) => element.textContent.includes(part));
  const link = click && find('a[role=row], [role=row] a', click.name);
  if (click && find(within, text)) throw new Error(`"${text}" is shown before the click.`);
  const start = performance.now();
  if (click?.tab) location.assign(link.href + click.tab);
  else link?.click();
  for (let isShown = false; !isShown; ) {
    if (performance.now() - start > 60_000) throw new Error(`"${text}" was never shown in ${within}.`);
    // Looking inside the frame means that what was found is also what gets painted.
    requestAnimationFrame(() => {
      isShown = Boolean(find(within, text));
    });
    await painted();
  }
  return performance.now() - start;
}

/** A new server, home folder and browser each time, so nothing is cached but the files themselves. */
async function measure({ launch, within, tab }, text) {
  const times = {};
  await withPage(async (page) => {
    const start = performance.now();
    const server = await launch();
    try {
      times.listening = performance.now() - start;
      await page.goto(server.url, { waitUntil: 'commit' });
      await page.evaluate(untilPainted, { within: '[role=row]', text: LONG });
      times.list = performance.now() - start;
      await sleep(PAUSE_BEFORE_CLICK_MS);
      times.click = await page.evaluate(untilPainted, { within, text, click: { name: LONG, tab } });
    } finally {
      await server.stop();
    }
  });
  return times;
}

/** Inspect writes the log, and then both open it. */
function viewersOfLog(traces) {
  const writer = projectPath('bench/write-inspect-log.py');
  const log = execFileSync(...python(writer, traces, tempFolder())).trim();
  console.log(`Inspect View ${execFileSync(...python('-m', 'inspect_ai', '--version')).trim()}`);
  const launch = () => launchInspectView(log);
  return [
    { name: 'Tokenloupe, the .eval log', launch: () => launchApp([log]), within: '.message-body' },
    { name: 'Inspect View, Transcript', launch, within: '#transcript-contents' },
    { name: 'Inspect View, Messages', launch, within: '#messages-contents', tab: 'messages' },
  ];
}

export async function inspectView() {
  const episodes = Array.from({ length: CONVERSATIONS }, (_, position) => conversation(position));
  const traces = join(tempFolder({ 'traces.jsonl': jsonLines(episodes) }), 'traces.jsonl');
  // From the first reply, because Inspect View has the prompt from its list before it has the conversation.
  const [, firstReply] = episodes.find(({ traces: [{ id }] }) => id === LONG).traces[0].nodes;
  // One word, because the token view draws some spaces as dots.
  const [text] = /\S{8,}/.exec(firstReply.message.content);

  if (isTiny) console.log('A tiny run leaves out Inspect View and its log.');
  const viewers = [
    { name: 'Tokenloupe, traces.jsonl', launch: () => launchApp([traces]), within: '.token-text' },
    ...(isTiny ? [] : viewersOfLog(traces)),
  ];
  const rounds = viewers.map(() => []);
  // In turns, so that a busy spell slows them all.
  for (let round = 0; round < ROUNDS; round++) {
    for (const [position, viewer] of viewers.entries()) rounds[position].push(await measure(viewer, text));
  }

  for (const [moment, title, target, targetOnLog] of [
    ['listening', 'Launch to listening'],
    ['list', 'Launch to the list', { atLeast: 3 }],
    ['click', 'Click to 128k tokens', { atLeast: 3 }, { atLeast: 1.5 }],
  ]) {
    const medians = rounds.map((times) => median(times.map((each) => each[moment])));
    for (const [position, { name }] of viewers.entries()) report(`${title}: ${name}`, medians[position], ' ms');
    if (!target || isTiny) continue;
    const [onTraces, onLog, ...theirs] = medians;
    report(`${title}: their best over ours`, Math.min(...theirs) / onTraces, '×', target);
    report(`${title}: their best over ours on the .eval log`, Math.min(...theirs) / onLog, '×', targetOnLog);
  }
}
