import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { asciiTokenizer } from '../../testing/ascii-tokenizer';
import { fakeHub } from '../../testing/fake-hub';
import { freePort } from '../../testing/fake-upstream';
import { CLI, isolatedEnv, launchApp, runCli, tempFolder } from '../../testing/processes';
import { Hub } from '../hub/hub';
import { bytesToDownload, download } from './download';
import { findModel, nameModel } from './files';
import description from './smollm2-135m.json' with { type: 'json' };

const WEIGHTS = 'onnx/model.onnx';
const SMALL = { 'config.json': '{}', 'tokenizer.json': '{}', 'tokenizer_config.json': '{}' };
const FILES = { ...SMALL, [WEIGHTS]: randomBytes(3000), 'onnx/model.onnx_data': 'more', 'onnx/model_q4.onnx': 'q4' };

async function setUp(tamper, files = FILES) {
  const server = await fakeHub(files, tamper);
  onTestFinished(server.stop);
  const hub = new Hub({ ...server.env, HF_HOME: tempFolder() });
  const find = async (model = 'org/model') => findModel(await nameModel(model, false), hub);
  return { server, hub, find, fetchAll: async () => download(hub, await find(), () => undefined) };
}

function cutAfter(length, bytes, response) {
  response.removeHeader('content-length');
  return response.end(bytes.subarray(0, length));
}

test('a cut download goes on where it stopped, and a whole one needs no network', async () => {
  let isDown = true;
  const { server, hub, find, fetchAll } = await setUp(
    (path, bytes, response) =>
      path === WEIGHTS && isDown && cutAfter(bytes.length === 3000 ? 1000 : 0, bytes, response),
  );
  expect(await bytesToDownload(await find())).toBe(3010);
  await expect(fetchAll()).rejects.toThrow(/onnx\/model.onnx stopped at 1.* of 3.*goes on from there/);
  expect(await bytesToDownload(await find())).toBe(2000);
  isDown = false;
  await fetchAll();
  expect(server.downloads.at(-1)).toEqual([WEIGHTS, 1000]);

  await server.stop();
  const { folder, weights, missing } = await find();
  expect([weights, missing]).toEqual([[WEIGHTS, 'onnx/model.onnx_data'], []]);
  expect(readFileSync(`${folder}/${WEIGHTS}`)).toEqual(FILES[WEIGHTS]);
  expect(await hub.findCached('org/model', 'tokenizer.json')).toBe(`${folder}/tokenizer.json`);
});

test.each([WEIGHTS, 'config.json'])('a changed %s is never kept', async (changed) => {
  const { find, fetchAll } = await setUp(
    (path, bytes, response) => path === changed && response.end(Buffer.alloc(bytes.length)),
  );
  await expect(fetchAll()).rejects.toThrow(`${changed} does not match the hub's checksum`);
  expect(existsSync(`${(await find()).folder}/${changed}`)).toBe(false);
});

test('a variant is chosen by name, and a wrong one lists those there are', async () => {
  const { find } = await setUp();
  expect((await find('org/model:q4')).weights).toEqual(['onnx/model_q4.onnx']);
  await expect(find('org/model:q5')).rejects.toThrow('Name one of these after a colon: model, model_q4');
});

const checkpoint = (changes = {}) => ({
  ...SMALL,
  'config.json': JSON.stringify({ ...description.config, rope_type: undefined, head_dim: undefined, ...changes }),
  'model.safetensors': 'weights',
});

test.each([
  ['transformers 4', { rope_scaling: null }],
  ['transformers 5', { rope_theta: undefined, rope_parameters: { rope_theta: 100_000, rope_type: 'default' } }],
])('a safetensors file from %s that fits the shipped graph comes before ONNX files', async (_name, changes) => {
  const { server, find, fetchAll } = await setUp(undefined, { ...FILES, ...checkpoint(changes) });
  expect((await find('org/model:model')).weights[0]).toBe(WEIGHTS);
  await fetchAll();
  expect(server.downloads.filter(([path]) => path.includes('model'))).toEqual([['model.safetensors', 0]]);
  await server.stop();
  expect(await find()).toMatchObject({ weights: ['model.safetensors'], missing: [] });
});

test.each([
  [{ model_type: 'qwen3' }, 'its model_type is "qwen3", not "llama"'],
  [{ hidden_size: 960 }, 'its hidden_size is 960, not 576'],
  [{ head_dim: 128 }, 'its head_dim is 128, not 64'],
  [{ rms_norm_eps: undefined }, 'its rms_norm_eps is missing, not 0.00001'],
  [{ rope_theta: 10_000 }, 'its rope_theta is 10000, not 100000'],
  [{ rope_scaling: { type: 'linear', factor: 2 } }, 'its rope_type is "linear", not "default"'],
  [{ rope_parameters: { rope_type: 'yarn' } }, 'its rope_type is "yarn", not "default"'],
  [{ tie_word_embeddings: false }, 'its tie_word_embeddings is false, not true'],
])('a safetensors file with %j is passed over for ONNX, or refused before any download', async (changes, cause) => {
  await expect((await setUp(undefined, checkpoint(changes))).find()).rejects.toThrow(cause);
  const { find } = await setUp(undefined, { ...FILES, ...checkpoint(changes) });
  expect((await find()).weights[0]).toBe(WEIGHTS);
});

const CHAT_MODEL = {
  'config.json': '{"hidden_size": 8, "num_attention_heads": 1, "max_position_embeddings": 400}',
  'tokenizer.json': asciiTokenizer(),
  'tokenizer_config.json': '{"chat_template": "{{ messages }}"}',
  'model.onnx': 'not a graph',
};

test.each([
  ['no network', undefined, 'the download failed (ECONNREFUSED)'],
  ['no ONNX file', SMALL, 'it has no ONNX file'],
  ['no chat template', FILES, 'it has no chat template'],
  ['a broken graph', CHAT_MODEL, 'model.onnx cannot be loaded'],
  ['a bad thread count', CHAT_MODEL, 'OMP_NUM_THREADS must be a whole number from 1', { OMP_NUM_THREADS: 'two' }],
])(
  'with %s, the terminal and each call give the cause, and the app carries on',
  async (_name, files, cause, settings = {}) => {
    const env = files
      ? (await setUp(undefined, files)).server.env
      : { HF_HUB_OFFLINE: '', HF_ENDPOINT: `http://127.0.0.1:${await freePort()}` };
    const app = await launchApp(['--local', 'org/model'], { ...env, ...settings });
    onTestFinished(() => app.stop());
    const body = JSON.stringify({ messages: [{ role: 'user', content: 'Hi' }] });
    const response = await fetch(`${app.url}/proxy/local/v1/chat/completions`, { method: 'POST', body });
    expect([response.status, (await response.json()).error.message]).toEqual([
      503,
      expect.stringContaining(`org/model cannot be run: ${cause}`),
    ]);
    await vi.waitUntil(() => app.output().includes(cause), { timeout: 20_000 });
    expect((await fetch(`${app.url}/api/runs`)).status).toBe(200);
  },
);

test('a call made as soon as the server answers waits for the model', async () => {
  const { server } = await setUp();
  const port = await freePort();
  const args = [CLI, '--local', 'org/model', '--no-open', '--port', port];
  const app = spawn(process.execPath, args, { env: isolatedEnv(server.env), cwd: tempFolder(), stdio: 'ignore' });
  onTestFinished(() => app.kill());
  const url = `http://127.0.0.1:${port}`;
  await vi.waitUntil(() => fetch(`${url}/api/health`).catch(() => false), { interval: 5, timeout: 30_000 });
  const { error } = await (await fetch(`${url}/proxy/local/health`)).json();
  // This is known only once the files have been downloaded.
  expect(error.message).toContain('it has no chat template');
});

test('nothing is fetched unless asked, and a path is taken only from the command line', async () => {
  const { server } = await setUp();
  const app = await launchApp([], server.env);
  onTestFinished(() => app.stop());
  const put = await fetch(`${app.url}/api/local-model`, {
    method: 'PUT',
    body: JSON.stringify({ model: tempFolder(FILES) }),
  });
  expect([put.status, (await put.json()).error.message]).toEqual([
    400,
    expect.stringContaining('is not a Hugging Face id'),
  ]);
  expect([server.downloads, await (await fetch(`${app.url}/api/upstreams`)).json()]).toEqual([[], []]);
  expect(runCli(['--local', './no/such/folder', '--no-open', '--port', '0'])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('no such folder'),
  });
});
