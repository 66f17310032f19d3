import { expect, test } from 'vitest';
import { predict as predictFrom } from '../core/defaults/prediction';
import { freePort } from '../testing/fake-upstream';
import { samplingVectors } from '../testing/fixtures';
import { runCli, tempFolder } from '../testing/processes';

const predict = (content, ...flags) =>
  runCli(['defaults', '--predict', `${tempFolder({ 'case.json': content })}/case.json`, ...flags]);
const comparable = (name, { value = null, source }) => ({
  value: name === 'top_k' ? Math.max(0, value) : value,
  source,
});

test.each(samplingVectors())('$name', ({ kind, inputs, expected }) => {
  const { fields, templateKwargs, rejected } = predictFrom(inputs).effective;
  expect(rejected?.field).toBe(expected.rejected);
  if (kind === 'template_kwargs') expect(templateKwargs).toEqual(expected);
  else if (!rejected)
    for (const name in expected) expect(comparable(name, fields[name])).toEqual(comparable(name, expected[name]));
});

test('--json gives the prediction, with null for what is unset or not refused', () => {
  const json = (request) => predict(JSON.stringify({ server: 'sglang', request }), '--json').json();
  expect(json({ temperature: 0.5 })).toMatchObject([
    {
      fields: { temperature: { value: 0.5, source: 'request' }, max_tokens: { value: null } },
      templateKwargs: {},
      rejected: null,
    },
  ]);
  expect(json({ top_k: 0 })).toMatchObject([{ rejected: 'top_k' }]);
});

test.each([
  ['{"server": "vllm",', 'case.json: not valid JSON'],
  ['{"server": "tgi"}', 'server: expected "smg", "vllm", '],
  [
    '{"server": "vllm", "model_generation_config": {"top_p": 95}}',
    'model_generation_config.top_p: expected at most 1, found 95',
  ],
  ['{"server": "trtllm", "server_config": {"generation_config": "vllm"}}', 'TensorRT-LLM takes trtllm, auto, not vllm'],
  ['{"server": "vllm", "server_config": {"flags": {}}}', 'server_config.flags: vLLM has no such setting'],
])('%s is refused with its cause', (content, message) => {
  expect(predict(content)).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
});

test('in words, a refusal says what the server would take', () => {
  expect(predict('{"server": "sglang", "request": {"top_k": 0}}').stdout).toContain(
    'Refused with HTTP 400: On SGLang, top_k cannot be 0. Send -1 to turn it off.',
  );
});

test('a dead upstream is named', async () => {
  const { status, stderr } = runCli(['defaults', '--upstream', `gpu=http://127.0.0.1:${await freePort()}`]);
  expect([status, stderr]).toEqual([2, expect.stringMatching(/gpu: .*the connection was refused/)]);
});
