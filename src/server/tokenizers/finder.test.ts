import { readdirSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { unconfiguredStops } from '../../core/template/profile';
import { templateNoteOf } from '../../core/template/recognise';
import { sendJson } from '../../testing/fake-upstream';
import { projectPath } from '../../testing/fixtures';
import { tempFolder } from '../../testing/processes';
import { testUpstream } from '../../testing/servers';
import { Hub } from '../hub/hub';
import { TokenizerFinder } from './finder';

const tokenizer = (size) => ({
  model: { vocab: Object.fromEntries(Array.from({ length: size }, (_, id) => [`t${id}`, id])) },
  decoder: { type: 'ByteLevel' },
});
const FILE = '/org/model/resolve/main/tokenizer.json';

const find = (name, env, { cache = tempFolder(), ...options } = {}) =>
  new TokenizerFinder(new Hub({ HF_HOME: tempFolder(), ...env }), cache, projectPath('dist/web')).find(name, {
    mayBePath: true,
    mayDownload: true,
    ...options,
  });

test('reads a file or its folder', async () => {
  const folder = tempFolder({ 'tokenizer.json': JSON.stringify(tokenizer(2)) });
  expect((await find(folder)).vocabulary.size).toBe(2);
  expect((await find(`${folder}/tokenizer.json`)).vocabulary.size).toBe(2);
});

test('prefers the snapshot that the Hugging Face cache calls main, and asks no hub', async () => {
  const hub = await testUpstream();
  const HF_HOME = tempFolder({
    'hub/models--org--model/refs/main': 'new',
    'hub/models--org--model/snapshots/aaa/tokenizer.json': JSON.stringify(tokenizer(2)),
    'hub/models--org--model/snapshots/new/tokenizer.json': JSON.stringify(tokenizer(3)),
  });
  const found = await find('org/model', { HF_HOME, HF_ENDPOINT: hub.url });
  expect([found.source, found.vocabulary.size, hub.requests]).toEqual(['Hugging Face cache', 3, []]);
});

test('downloads once with the token and progress, and again only if the cache is damaged', async () => {
  const storage = await testUpstream({ '/blob': () => tokenizer(4) });
  const hub = await testUpstream({
    [FILE]: (_request, response) => void response.writeHead(302, { location: `${storage.url}/blob` }).end(),
  });
  const [cache, progress, env] = [tempFolder(), [], { HF_ENDPOINT: hub.url, HF_TOKEN: 'hub-token' }];
  expect((await find('org/model', env, { cache, onProgress: (bytes) => progress.push(bytes) })).vocabulary.size).toBe(
    4,
  );
  expect(progress.at(-1)).toBe(JSON.stringify(tokenizer(4)).length);
  expect([hub.requests[0].headers.authorization, storage.requests[0].headers.authorization]).toEqual([
    'Bearer hub-token',
    undefined,
  ]);
  const asked = hub.requests.length;
  await find('org/model', env, { cache });
  expect(hub.requests).toHaveLength(asked);
  writeFileSync(`${cache}/tokenizers/${readdirSync(`${cache}/tokenizers`)[0]}`, 'junk');
  expect((await find('org/model', env, { cache })).vocabulary.size).toBe(4);
  expect(hub.requests).toHaveLength(2 * asked);
});

test('the template beside a tokenizer travels with it, from a folder or the hub', async () => {
  const added_tokens = ['<|ask|>', '<|done|>', '<|fin|>'].map((content, id) => ({ id: id + 2, content }));
  const files = {
    'tokenizer.json': { ...tokenizer(2), added_tokens },
    'generation_config.json': { eos_token_id: 4 },
    'tokenizer_config.json': {
      chat_template:
        '{% for m in messages %}<|ask|>{{ m.role }} {{ m.content }}<|done|>{% endfor %}{% if add_generation_prompt %}<|ask|>assistant {% endif %}',
    },
  };
  const each = (entry) => Object.fromEntries(Object.entries(files).map(entry));
  const texts = each(([name, json]) => [name, JSON.stringify(json)]);
  const hub = await testUpstream(each(([name, json]) => [`/org/model/resolve/main/${name}`, () => json]));
  const cache = tempFolder();
  for (const { vocabulary } of [
    await find(tempFolder(texts)),
    await find('org/model', { HF_ENDPOINT: hub.url }, { cache }),
    await find('org/model', {}, { cache, mayDownload: false }),
  ]) {
    const { profile } = templateNoteOf(vocabulary);
    expect(profile.turns[1]).toEqual({ role: 'assistant', open: '<|ask|>assistant ', close: '<|done|>' });
    expect(unconfiguredStops(profile)).toEqual(['<|done|>']);
  }
  const endless = '{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}';
  const { vocabulary } = await find(tempFolder({ ...texts, 'chat_template.jinja': endless }));
  expect([vocabulary.size, templateNoteOf(vocabulary).problem]).toEqual([
    5,
    expect.stringMatching(/jinja: it was stopped/),
  ]);
});

test('says why nothing was found', async () => {
  const hub = await testUpstream({ [FILE]: (_request, response) => sendJson(response, {}, 401) });
  expect((await find('org/model', { HF_ENDPOINT: hub.url })).reasons[0]).toMatch(/gated.*HF_TOKEN is not set/);
  expect((await find('org/model', { HF_HUB_OFFLINE: '1' })).reasons[0]).toContain('HF_HUB_OFFLINE');
  expect((await find('/no/such/checkpoint')).reasons[0]).toContain('no such path');
});

test('falls back on the bundled vocabulary for Qwen3, and not for Qwen3.5', async () => {
  expect((await find('Qwen/Qwen3-4B-Instruct-2507', { HF_HUB_OFFLINE: '1' })).vocabulary.size).toBe(151669);
  expect((await find('Qwen/Qwen3.5-9B', { HF_HUB_OFFLINE: '1' })).vocabulary).toBeUndefined();
});

test('finds a tiktoken file with its config in a folder, in the Hugging Face cache and on the hub', async () => {
  const files = {
    'tiktoken.model': 'YQ== 0\n',
    'tokenizer_config.json': JSON.stringify({ added_tokens_decoder: { 2: { content: '[EOS]', special: true } } }),
  };
  const under = (prefix, wrap = (text) => text) =>
    Object.fromEntries(Object.entries(files).map(([name, text]) => [prefix + name, wrap(text)]));
  const hub = await testUpstream(
    under('/org/model/resolve/main/', (text) => (_request, response) => void response.end(text)),
  );
  const env = { HF_ENDPOINT: hub.url };
  for (const found of [
    await find(tempFolder(files)),
    await find(`${tempFolder(files)}/tiktoken.model`),
    await find('org/kept', {
      ...env,
      STORE: tempFolder(under('hub/models--org--kept/snapshots/main/')),
      HF_HOME: '$STORE',
    }),
    await find('org/model', env),
  ])
    expect([found.vocabulary.size, found.vocabulary.isSpecial(2)]).toEqual([3, true]);
  for (const name of [tempFolder(), 'org/other'])
    expect((await find(name, env)).reasons[0]).toContain('has none of tokenizer.json, tekken.json, tiktoken.model');
});
