import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { exampleLines, indexOf, PLANTED_RUN, projectPath, qwen3 } from '../../../testing/fixtures';
import { jsonLines, random } from '../../../testing/generate';
import { reportOn } from '../../checks/explain';
import { atExample } from '../../checks/links';
import { openTrace } from '../../runs/open-trace';
import { findMismatch } from '../../text/fit';
import { findForks } from '../../trace/forks';
import { exportSelection } from '..';
import { HTML_VIEWER } from '../formats';
import { emptyReport } from '../report';
import { readBlock, readRollout, vocabularyOf, writeBlock } from './embedded';
import { keepPlainWords, redactName } from './redact';

const findModel = async () => ({ vocabulary: qwen3() });

async function exportPage(text, viewer = '') {
  const run = await indexOf(text);
  const report = emptyReport();
  const html = { readViewer: async () => viewer, contextOf: async () => ({ settings: {} }) };
  const chunks = [];
  for await (const chunk of exportSelection({
    run,
    format: 'html',
    html,
    report,
    findModel,
    ids: await run.matching(''),
  }))
    chunks.push(chunk);
  const page = Buffer.concat(chunks).toString();
  const blocks = [...page.matchAll(/<script type="application\/json"[^>]*>(.*)<\/script>/g)].map(([, json]) => json);
  return { run, page, report, contents: readBlock(blocks.pop()), rollouts: blocks.map(readRollout) };
}

test('the examples keep their tokens, text, forks and findings', async () => {
  const planted = readFileSync(`${PLANTED_RUN}/traces.jsonl`, 'utf8');
  const { run, rollouts, contents } = await exportPage(`${exampleLines().join('\n')}\n${planted}`);
  expect(contents.rollouts.map(({ id }) => id)).toEqual(await run.matching(''));
  expect(rollouts.flatMap(({ report }) => report.findings).length).toBeGreaterThan(20);
  for (const { trace, report, excerpt } of rollouts) {
    const { trace: whole, vocabulary } = await openTrace(await run.record(trace.id), trace.id, {}, findModel);
    const columns = ({ nodes }) => nodes.map(({ message: _message, ...node }) => node);
    expect(columns(trace)).toEqual(columns(whole));
    const shown = reportOn(whole, vocabulary, { settings: {} }).findings.map(atExample);
    expect(report.findings).toEqual(shown.map(({ call: _call, ...finding }) => finding));
    if (!excerpt) continue;
    const own = vocabularyOf(excerpt);
    const ids = trace.nodes.flatMap(({ tokenIds }) => [...tokenIds]);
    expect(Buffer.from(own.decode(ids))).toEqual(Buffer.from(vocabulary.decode(ids)));
    expect(findMismatch(trace, own)).toBeUndefined();
    const causes = (forks) => forks.map(({ cause, node, offset }) => [cause, node, offset]);
    expect(causes(findForks(trace, own))).toEqual(causes(findForks(whole, vocabulary)));
    expect(excerpt.entries.length).toBeLessThan(1000);
  }
});

test('a rollout of 10,000 tokens, with five alternatives to each and the trainer’s logprobs, is under 1.5 MB', async () => {
  const next = random(1);
  const each = (make) => Array.from({ length: 10_000 }, make);
  // Zipf's law, as in real text.
  const id = () => Math.floor(150_000 ** next());
  const logprob = () => Math.fround(-5 * next());
  const rollout = {
    token_ids: each(id),
    mask: each((_, position) => Number(position >= 500)),
    logprobs: each(logprob),
    trainer_logprobs: each(logprob),
    top_logprobs: each(() => Array.from({ length: 5 }, () => [id(), logprob()])),
  };
  const viewer = readFileSync(projectPath(`dist/web/${HTML_VIEWER}`), 'utf8');
  const { page, rollouts } = await exportPage(jsonLines([rollout]), viewer);
  const last = rollouts[0].trace.nodes[1].alternatives.at(-1);
  expect(last.map(({ tokenId, logprob }) => [tokenId, logprob]).sort()).toEqual(rollout.top_logprobs.at(-1).sort());
  expect(rollouts[0].excerpt).toBeDefined();
  expect(Buffer.byteLength(page)).toBeLessThan(1_500_000);
});

test('any text and number comes back from a block, and none can end it', () => {
  const value = {
    texts: ['</script><script>', '<!--', '~', '~number:1', '\ud800', '\0\u2028'],
    numbers: [Number.NaN, -Infinity],
    pieces: [Buffer.from([0x3c, 0xff]), undefined],
  };
  const block = Buffer.from(writeBlock('rollout', value)).toString();
  expect(block.match(/</g)).toHaveLength(2);
  const json = block.slice(block.indexOf('>') + 1, block.lastIndexOf('<'));
  expect(readBlock(json)).toStrictEqual({ ...value, pieces: [Uint8Array.of(0x3c, 0xff), undefined] });
});

describe('what says where a run was made', () => {
  test('is in none of a rollout’s fields', async () => {
    const rollout = {
      id: '/home/PLANTED/run/7',
      token_ids: [9707, 11],
      mask: [0, 1],
      model: 'outputs/PLANTED/checkpoint-20',
      task: 'C:\\Users\\PLANTED user\\tasks.jsonl',
      env: 'http://PLANTED:8000/env',
      group: 'PLANTED',
      weight_versions: [null, '/mnt/PLANTED/v3'],
      metrics: { '/data/PLANTED/accuracy': 1, 'val/gsm8k/accuracy': 0 },
      sampling: { temperature: 0.6, stop: ['</s>'], user: 'PLANTED', extra_headers: { 'x-team': 'PLANTED' } },
      info: { answer: '3/4', attempts: 2, cwd: 'PLANTED', sandbox: { name: 'PLANTED', api_key: 123456, cpus: 4 } },
    };
    const { page, rollouts } = await exportPage(jsonLines([rollout]));
    expect(page).not.toMatch(/PLANTED|123456/);
    const [{ trace }] = rollouts;
    expect(trace).toMatchObject({ model: '…/checkpoint-20', episode: { task: '…/tasks.jsonl' } });
    expect(trace.metrics).toEqual({ '…/accuracy': 1, 'val/gsm8k/accuracy': 0 });
    expect(trace.info).toEqual({ answer: '3/4', attempts: 2, sandbox: { cpus: 4 } });
    expect(trace.calls[0].sampling).toEqual({ temperature: 0.6, stop: ['</s>'] });
  });

  test('stays in a message, and the sender is told of a key there', async () => {
    const content = 'Run /usr/bin/env with sk-0123456789abcdefghij';
    const messages = [
      { role: 'user', content },
      { role: 'assistant', content: 'No.' },
    ];
    const { rollouts, report } = await exportPage(jsonLines([{ id: 'a', messages }]));
    expect(rollouts[0].trace.nodes[0].message.content).toBe(content);
    expect(report.remarks).toEqual([expect.stringContaining('looks like a key')]);
  });

  test.each([
    ['connect ECONNREFUSED 10.0.0.5:8000', 'connect ECONNREFUSED [left out]'],
    ['getaddrinfo ENOTFOUND trainbox', 'getaddrinfo ENOTFOUND [left out]'],
    ["HTTPConnectionPool(host='trainbox', port=80)", 'HTTPConnectionPool(host=[left out])'],
    ['Incorrect API key provided: opensesame. Try again.', 'Incorrect API key provided: [left out] Try again.'],
    ['Authorization: Bearer opensesame', 'Authorization: [left out]'],
    ["No such file: 'runs/a.txt' on gpu-7.internal", "No such file: '[left out]' on [left out]"],
    ['knownhost is down', '[left out] is down'],
    ['The maximum length is 4,096 tokens, not 5000.', 'The maximum length is 4,096 tokens, not 5000.'],
  ])('is taken out of the error "%s"', (message, kept) => {
    expect(keepPlainWords(message, ['knownhost'])).toBe(kept);
  });

  test.each([
    'Qwen/Qwen3-8B',
    'llama3:70b',
    'gsm8k:1234',
    'step_3.jsonl:120',
    'Is 1/2 < 3/4?',
    'task-0123456789abcdef',
  ])('is not seen in the name "%s"', (name) => expect(redactName(name)).toBe(name));
});
