import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { fakeHub } from '../../testing/fake-hub';
import { freePort } from '../../testing/fake-upstream';
import { QWEN3_TOKENIZER } from '../../testing/fixtures';
import { launchApp, runCli, tempFolder } from '../../testing/processes';
import { Hub } from '../hub/hub';
import { bytesToDownload, download } from './download';
import { findModel, nameModel } from './files';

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

const CHAT_MODEL = {
  'config.json': '{"hidden_size": 8, "num_attention_heads": 1, "max_position_embeddings": 400}',
  'tokenizer.json': readFileSync(QWEN3_TOKENIZER),
  'tokenizer_config.json': '{"chat_template": "{{ messages }}"}',
};

test.each([
  ['no network', undefined, 'the download failed (ECONNREFUSED)'],
  ['no ONNX file', SMALL, 'it has no ONNX file'],
  ['no chat template', FILES, 'it has no chat template'],
  ['a broken graph', { ...CHAT_MODEL, 'model.onnx': 'not a graph' }, 'model.onnx cannot be loaded'],
])('with %s, the terminal and each call give the cause, and the app carries on', async (_name, files, cause) => {
  const env = files
    ? (await setUp(undefined, files)).server.env
    : { HF_HUB_OFFLINE: '', HF_ENDPOINT: `http://127.0.0.1:${await freePort()}` };
  const app = await launchApp(['--local', 'org/model'], env);
  onTestFinished(() => app.stop());
  const body = JSON.stringify({ messages: [{ role: 'user', content: 'Hi' }] });
  const response = await fetch(`${app.url}/proxy/local/v1/chat/completions`, { method: 'POST', body });
  expect([response.status, (await response.json()).error.message]).toEqual([
    503,
    expect.stringContaining(`org/model cannot be run: ${cause}`),
  ]);
  await vi.waitUntil(() => app.output().includes(cause), { timeout: 20_000 });
  expect((await fetch(`${app.url}/api/runs`)).status).toBe(200);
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
