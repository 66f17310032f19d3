import { spawnSync } from 'node:child_process';
import { baselinesPython } from '../scripts/programs.js';
import { CLI, isolatedEnv } from '../src/testing/processes';

/** Seconds by the clock, process start included. */
export function timed(command, args, allowed = [0]) {
  const start = performance.now();
  const { status, stderr } = spawnSync(command, args, {
    env: isolatedEnv(),
    stdio: ['ignore', 'pipe', 'pipe'],
    maxBuffer: 2 ** 30,
  });
  if (!allowed.includes(status)) throw new Error(`${command} failed: ${stderr}`);
  return (performance.now() - start) / 1000;
}

export const timeCli = (args, allowed) => timed(process.execPath, [CLI, ...args], allowed);

// Splitting on bytes is quicker than readline, so this is the stronger baseline.
const PARSE_EACH_LINE = `
let rest = Buffer.alloc(0);
for await (const chunk of (await import('node:fs')).createReadStream(process.argv[1], { highWaterMark: 2 ** 22 })) {
  const block = Buffer.concat([rest, chunk]);
  let start = 0;
  for (let end; (end = block.indexOf(10, start)) >= 0; start = end + 1) JSON.parse(block.toString('utf8', start, end));
  rest = block.subarray(start);
}`;

export const timeJsonParse = (path) => timed(process.execPath, ['--input-type=module', '-e', PARSE_EACH_LINE, path]);

export const timeOrjson = (path) =>
  timed(baselinesPython, [
    '-c',
    'import orjson, sys\nfor line in open(sys.argv[1], "rb", 1 << 22): orjson.loads(line)',
    path,
  ]);
