import { expect, test } from 'vitest';
import { folderOf } from '../../data/dropped-files';
import { EXAMPLE } from './example';
import { readDropped } from './read-dropped';

function drop(texts: Record<string, string>, how: 'loose' | 'folder') {
  const folder = folderOf(new Map(Object.entries(texts).map(([path, text]) => [path, new Blob([text])])));
  return readDropped({ name: 'model', folder, files: how === 'loose' ? Object.keys(texts) : undefined }, EXAMPLE);
}

const settings = { 'tokenizer_config.json': '{"chat_template": "own", "eos_token": "<e>"}' };

test('a folder gives its own template, and a loose file wins over the settings beside it', async () => {
  const texts = { ...settings, 'fixed.jinja': 'fixed', 'tokenizer.json': '{}' };
  expect(await drop({ ...texts, 'additional_chat_templates/tool_use.jinja': 'tools' }, 'folder')).toMatchObject([
    { name: 'model', files: { source: 'own', toolSource: 'tools' }, tokenizer: '{}' },
  ]);
  expect(await drop(texts, 'loose')).toMatchObject([
    { name: 'fixed.jinja', files: { source: 'fixed', tokens: { eos_token: '<e>' } }, tokenizer: '{}' },
  ]);
});

test('files with no template are added to the open one', async () => {
  expect(await drop({ 'generation_config.json': '{"eos_token_id": 7}' }, 'loose')).toMatchObject([
    { isAddition: true, files: { ...EXAMPLE, stops: { ids: [7] } } },
  ]);
});

test.each([
  [{ 'rollouts.jsonl': '{}' }, 'drop it on the Runs page'],
  [{ 'a.jinja': 'a', 'b.jinja': 'b', 'c.j2': 'c' }, 'holds 3 templates'],
  [{ 'a.jinja': '' }, 'a.jinja is empty'],
  [{ 'a.jinja': 'a', 'tokenizer_config.json': '{' }, 'tokenizer_config.json: '],
])('%j is refused with its cause', async (texts, cause) => {
  await expect(drop(texts, 'loose')).rejects.toThrow(cause);
});
