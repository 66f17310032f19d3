import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { beforeAll, expect, test } from 'vitest';
import { pick } from '../../core/support/json';
import { projectPath } from '../fixtures';
import { outline } from '../inspection';
import { opened } from '../opened';
import { tempFolder } from '../processes';
import { installPeer, peerEnv } from './install';

const pythons = {};
beforeAll(async () => {
  for (const peer of ['trainer-dumps', 'harbor']) pythons[peer] = await installPeer(peer);
});

async function write(peer, script, out) {
  const env = peerEnv({ HARBOR_TELEMETRY: '0', LITELLM_LOCAL_MODEL_COST_MAP: 'True' });
  await promisify(execFile)(pythons[peer], [projectPath(`src/testing/peers/${script}`), out], { env });
}

async function contentOf(path) {
  const { rows, traces, skipped } = await opened(path);
  const columns = ['task', 'group', 'step', 'reward', 'metrics', 'outcome', 'meanLogprob', 'problems'];
  return { rows: rows.map((row) => pick(row, ...columns)), messages: traces.map(outline), skipped };
}

/** The unit tests say what the fixtures must give. */
async function expectLikeFixture(out, name) {
  const fixture = await contentOf(projectPath(`src/testing/fixtures/trainers/${name}`));
  expect(fixture.rows.length).toBeGreaterThan(2);
  expect(await contentOf(`${out}/${name}`)).toEqual(fixture);
}

test("what verl's and SkyRL's functions write opens as their fixtures do", async () => {
  const out = tempFolder();
  await write('trainer-dumps', 'trainer_dumps.py', out);
  await expectLikeFixture(out, 'verl');
  await expectLikeFixture(out, 'skyrl');
});

test('a job that Harbor runs opens as its fixture does', async () => {
  const out = tempFolder();
  await write('harbor', 'harbor_job.py', `${out}/harbor`);
  await expectLikeFixture(out, 'harbor');
});
