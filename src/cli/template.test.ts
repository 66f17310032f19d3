import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Hub } from '../server/hub/hub';
import { loadTemplateSource } from '../server/hub/template-source';
import { tempFolder } from '../testing/processes';
import { describeResults, jsonLine } from './template-report';

const load = (name, home = tempFolder()) => loadTemplateSource(name, new Hub({ HF_HOME: home, HF_HUB_OFFLINE: '1' }));

test('a template is found in a folder, as a file beside its model, and in the hub cache', async () => {
  const snapshot = 'hub/models--org--model/snapshots/main';
  const home = tempFolder({
    [`${snapshot}/tokenizer_config.json`]: '{"chat_template": "own", "eos_token": "</s>"}',
    [`${snapshot}/edited.jinja`]: 'edited',
  });
  const found = (source) => ({ files: { source, tokens: { eos_token: '</s>' } } });
  expect(await load(join(home, snapshot))).toMatchObject(found('own'));
  expect(await load(join(home, snapshot, 'edited.jinja'))).toMatchObject(found('edited'));
  expect(await load('org/model', home)).toMatchObject(found('own'));
  await expect(load(home)).rejects.toThrow('it has no chat template');
  await expect(load('org/absent.jinja')).rejects.toThrow('no such file or folder');
  await expect(load('org/other')).rejects.toThrow('HF_HUB_OFFLINE');
});

test('a failure is told in full, in the report and in its JSON line', () => {
  const sides = [
    { label: 'before', tokens: [{ id: 7, text: '\n' }, { text: 'a' }] },
    { label: 'after', tokens: [] },
  ];
  const failure = {
    check: 'prefix-after-user',
    result: 'fail',
    scenario: 'chat',
    message: 'It breaks.',
    difference: { position: 3, shared: [{ text: 'x' }], sides },
    cost: 'Forks.',
    fix: 'Keep it.',
    cure: { keep: true },
  };
  expect(jsonLine(failure)).toEqual({
    check: 'prefix-after-user',
    result: 'fail',
    scenario: 'chat',
    message:
      'It breaks. At token 3, after "x": before: "\\n" (7) then "a"; after: ends. Cost: Forks. Fix: Keep it. ' +
      'Switch: it passes with chat_template_kwargs {"keep":true}.',
  });
  const passed = { check: 'renders', result: 'pass', scenario: 'template', message: 'Fine.' };
  const lines = describeResults([passed, failure, { ...failure, scenario: 'tool' }], 'check');
  expect(lines).toEqual(
    expect.arrayContaining(['pass  renders  Fine.', '  Also in: tool', '2 checks: 1 failed, 1 passed, 0 skipped.']),
  );
});
