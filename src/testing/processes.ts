import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { findLlamaServer, modelsFolder } from '../../scripts/programs.js';
import { freePort } from './fake-upstream';
import { projectPath, sharedPath } from './fixtures';

const scratch = mkdtempSync(join(tmpdir(), 'tokenloupe-test-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

/** A new folder holding `files`, removed when the tests end. */
export function tempFolder(files = {}) {
  const folder = mkdtempSync(join(scratch, 'run-'));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

export const CLI = projectPath('dist/cli/main.js');

/** Keeps a test away from the user's own caches, data and the hub. */
export function isolatedEnv(extra = {}) {
  const home = tempFolder();
  return {
    PATH: process.env.PATH,
    XDG_DATA_HOME: home,
    XDG_CACHE_HOME: home,
    HF_HOME: home,
    HF_HUB_OFFLINE: '1',
    // Tests run side by side.
    OMP_NUM_THREADS: '1',
    ...extra,
  };
}

export const jsonLinesIn = (output) =>
  output
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));

export function runCli(args, env = {}) {
  const result = spawnSync(process.execPath, [CLI, ...args], {
    env: isolatedEnv(env),
    cwd: scratch,
    encoding: 'utf8',
    timeout: 50_000,
    maxBuffer: 2 ** 28,
  });
  return {
    ...result,
    json: () => jsonLinesIn(result.stdout),
  };
}

/** For commands that talk to a server in the test's own process, which `runCli` would block. */
export async function runCliAsync(args, env = {}) {
  const child = spawn(process.execPath, [CLI, ...args], { env: isolatedEnv(env), cwd: scratch });
  const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  return { stdout, stderr, status, json: () => jsonLinesIn(stdout) };
}

function stopper(child) {
  return async (signal = 'SIGTERM') => {
    if (child.exitCode !== null || child.signalCode !== null) return;
    child.kill(signal);
    await once(child, 'exit');
  };
}

/** Starts the built app on a free port, and resolves once it has printed its link. */
export function launchApp(args = [], env = {}, command = [process.execPath, CLI]) {
  const child = spawn(command[0], [...command.slice(1), ...args, '--no-open', '--port', '0'], {
    env: isolatedEnv(env),
    cwd: scratch,
  });
  let output = '';
  return new Promise((resolve, reject) => {
    const note = (text) => {
      output += text;
      const url = /is at (http:\S+?)\/(\?\S*)?\n/.exec(output)?.[1];
      if (url) resolve({ url, pid: child.pid, output: () => output, stop: stopper(child) });
    };
    child.stdout.on('data', note);
    child.stderr.on('data', note);
    child.on('exit', () => reject(new Error(`The app exited:\n${output}`)));
  });
}

/** The app with a model as its upstream `local`, once that has loaded. A relative path names an export that set-up made. */
export async function launchLocal(model, args = [], env = {}) {
  const app = await launchApp(['--local', resolve(modelsFolder, model), ...args], env);
  const base = `${app.url}/proxy/local`;
  const health = await fetch(`${base}/health`);
  if (!health.ok) throw new Error(await health.text().finally(app.stop));
  const post = (path, body, init) => fetch(base + path, { method: 'POST', body: JSON.stringify(body), ...init });
  return { ...app, base, post, chat: async (body) => (await post('/v1/chat/completions', body)).json() };
}

export async function launchLlama(extraArgs = [], path = sharedPath('models/tiny-qwen3.gguf')) {
  const port = await freePort();
  const model = ['-m', path, '--alias', basename(path, '.gguf')];
  const flags = `--host 127.0.0.1 --port ${port} -c 16384 -np 2 -t 1 --jinja --metrics --slots --offline`.split(' ');
  const child = spawn(findLlamaServer(), [...model, ...flags, ...extraArgs], { stdio: 'ignore' });
  const url = `http://127.0.0.1:${port}`;
  for (let attempt = 0; attempt < 600 && child.exitCode === null; attempt++) {
    if ((await fetch(`${url}/health`).catch(() => undefined))?.ok) return { url, stop: stopper(child) };
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
  child.kill('SIGKILL');
  throw new Error(`llama-server did not start. Is ${model[1]} there?`);
}
