import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { afterAll, beforeAll } from 'vitest';
import { modelsFolder } from '../../../scripts/programs.js';
import { freePort } from '../fake-upstream';
import { projectPath } from '../fixtures';
import { installPeer, peerEnv } from './install';

export const TINY_QWEN = join(modelsFolder, 'tiny-qwen3');
export const HELLO = 'Say hello.';
/** Its reply has characters that are split across tokens. */
export const RARE = 'Show rare characters.';

const START_LIMIT_MS = 600_000;

async function greedyReplies(python) {
  const args = [projectPath('src/testing/peers/greedy.py'), TINY_QWEN, HELLO, RARE];
  return JSON.parse((await promisify(execFile)(python, args, { env: peerEnv() })).stdout);
}

/** Serves the tiny Qwen3 on loopback for the tests of this file or `describe`. The result gains `url` and `expected`. */
export function peerServer(peer, { module, flags, env }) {
  const server = {};
  let child;
  const isRunning = () => child?.exitCode === null && child.signalCode === null;

  beforeAll(async () => {
    const python = await installPeer(peer);
    server.expected = await greedyReplies(python);
    const port = await freePort();
    server.url = `http://127.0.0.1:${port}`;
    const shared = `--served-model-name tiny-qwen3 --host 127.0.0.1 --port ${port} --dtype float32`;
    child = spawn(python, ['-m', module, '--model', TINY_QWEN, ...`${shared} ${flags}`.trim().split(/\s+/)], {
      env: peerEnv({ GLOO_SOCKET_IFNAME: 'lo', TORCHDYNAMO_DISABLE: '1', ...env }),
    });
    let output = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
    const started = Date.now();
    while (!(await fetch(`${server.url}/health`).catch(() => undefined))?.ok) {
      if (!isRunning() || Date.now() - started > START_LIMIT_MS)
        throw new Error(`${peer} did not start:\n${output.slice(-8000)}`);
      await sleep(500);
    }
  });

  afterAll(async () => {
    if (!isRunning()) return;
    // Unlike SIGKILL, this lets the server end its own worker processes.
    child.kill('SIGTERM');
    await once(child, 'exit');
  });
  return server;
}
