import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { reportOn } from '../core/checks/explain';
import { openTrace } from '../core/runs/open-trace';
import { EXAMPLE_RUN, exampleEpisode, PLANTED_RUN, projectPath, qwen3 } from '../testing/fixtures';
import { jsonLines } from '../testing/generate';
import { simulatedGroup } from '../testing/planted/logprobs-and-groups';
import { runCli, tempFolder } from '../testing/processes';
import { testServer } from '../testing/servers';

const check = (path, ...args) => runCli(['check', path, ...args]);
const fileOf = (content, name = 'traces.jsonl') => `${tempFolder({ [name]: content })}/${name}`;
const configWith = (checks) => ['--config', fileOf(JSON.stringify({ checks }), 'tokenloupe.json')];
const scenario = (name) => fileOf(`${JSON.stringify(exampleEpisode(name))}\n`);

test('--json follows the contract, and the report links to the token', () => {
  const result = check(PLANTED_RUN, '--json');
  expect(result.status).toBe(1);
  expect(result.json().find(({ rule }) => rule === 'logprob-invalid')).toMatchObject({
    severity: 'error',
    trace: 'stock-5-1',
    node: 1,
    offset: 60,
    message: expect.stringContaining('" first" is null or NaN'),
    step: 7,
  });
  expect(result.stderr.match(/^Not checked.*/gm)).toEqual([expect.stringMatching(/ rules lack .* See --not-checked/)]);
  const { stdout } = check(PLANTED_RUN, '--link-base', 'http://head-node:9000/', '--not-checked');
  expect(stdout).toMatch(/for lack of expert routing: routing-misaligned\n .*`routed_experts`/);
  expect(stdout).toMatch(/http:\/\/head-node:9000\/trace\/stock-5-1\?run=\w{8}&node=1&offset=60\n/);
});

test.each([
  ['linear_multi_turn', [0, 0, 0, 0]],
  ['reasoning_dropped', [0, 0, 0, 1]],
  ['bpe_drift', [0, 0, 1, 1]],
  ['masks_and_experts', [0, 1, 1, 1]],
])('--fail-on decides the exit code for %s', (name, statuses) => {
  const path = scenario(name);
  expect(['never', 'error', 'warning', 'info'].map((level) => check(path, '--fail-on', level).status)).toEqual(
    statuses,
  );
});

test('the only error in the scripted run is the −9999 that it really holds', () => {
  const errors = check(EXAMPLE_RUN, '--json')
    .json()
    .filter(({ severity }) => severity === 'error');
  expect(errors).toMatchObject([{ rule: 'logprob-invalid', trace: exampleEpisode('masks_and_experts').traces[0].id }]);
  expect(exampleEpisode('masks_and_experts').traces[0].nodes[errors[0].node].logprobs).toContain(-9999);
});

test('the captured streams have their known faults, and no other error', () => {
  const errors = check(projectPath('src/testing/fixtures/captures'), '--json')
    .json()
    .filter(({ severity }) => severity === 'error');
  const said = errors.map(({ rule, message }) => `${rule}: ${message}`).join('\n');
  expect(said).toContain('stream-tokens-missing: Usage counts 28 completion tokens, but only 11');
  expect(said).toContain('stream-block-order: Block 1 starts before block 0 has stopped');
  expect(said).toMatch(/stream-block-order: .*message_start/);
  expect(said).toMatch(/truncation-hidden: .*finish reason is "tool_calls"/);
  expect(new Set(errors.map(({ rule }) => rule))).toEqual(
    new Set(['stream-tokens-missing', 'stream-block-order', 'truncation-hidden', 'stream-unterminated']),
  );
});

test('the config turns a rule off, changes its severity, and is refused by name when wrong', () => {
  const path = scenario('bpe_drift');
  expect(check(path, '--fail-on', 'warning', ...configWith({ 'retokenization-drift': 'off' })).status).toBe(0);
  expect(check(path, ...configWith({ 'retokenization-drift': 'error' })).status).toBe(1);
  const wrong = check(path, ...configWith({ gibberish: { windw: 3 } }));
  expect([wrong.status, wrong.stderr]).toEqual([2, expect.stringContaining('checks.gibberish: unknown key "windw"')]);
});

test('worker threads find in a large run what one thread finds in its part', () => {
  const planted = readFileSync(`${PLANTED_RUN}/traces.jsonl`, 'utf8');
  const padded = planted.replaceAll('{"id":"episode-', `{"padding":"${'x'.repeat(200_000)}","id":"episode-`);
  expect(padded.length).toBeGreaterThan(16 * 2 ** 20);
  expect(check(fileOf(padded), '--json').json()).toEqual(check(PLANTED_RUN, '--json').json());
});

test('nothing readable is exit 2, not a pass', () => {
  const result = check(fileOf('not json\n'), '--fail-on', 'never');
  expect([result.status, result.stdout]).toEqual([2, '']);
});

describe('the Findings tab and `check` agree', () => {
  const brief = (findings) =>
    findings
      .map(({ rule, severity, node = null, offset = null, message }) => [rule, severity, node, offset, message])
      .sort();

  async function serve(path) {
    const [run] = (await testServer({ paths: [path] })).runs;
    await run.measured();
    return run;
  }

  /** As the page does it, with its own tokenizer. */
  async function inPage(run, id, change = {}) {
    const { trace, tokenizer } = await openTrace(await run.record(id), id, {}, async () => ({ vocabulary: qwen3() }));
    return brief(reportOn(trace, qwen3(), { ...(await run.context(id, tokenizer)), ...change }).findings);
  }

  test.each([
    ['the planted faults', PLANTED_RUN],
    ['saved streams, whose prompts only a tokenizer splits', projectPath('src/testing/fixtures/captures')],
  ])('on every rollout of %s', async (_name, path) => {
    const run = await serve(path);
    const findings = check(path, '--json', '--tokenizer', 'Qwen3').json();
    for (const id of await run.matching(''))
      expect(await inPage(run, id), id).toEqual(
        brief(findings.filter(({ trace, also }) => [trace, ...also].includes(id))),
      );
  });

  test('on a rollout whose error is about its group', async () => {
    const path = fileOf(jsonLines(simulatedGroup(1, { rewards: [1, 1, 0], seeds: [42, 42, 43] })));
    const findings = check(path, '--json', '--trace', 'stock-1-1').json();
    expect(findings).toMatchObject([{ rule: 'group-duplicates', severity: 'error', trace: 'stock-1-1', also: [] }]);
    expect(await inPage(await serve(path), 'stock-1-1')).toEqual(brief(findings));
  });

  test('on a rollout whose scale mismatch the rest of its step would hide, checked in its run or not yet', async () => {
    const groupOf = (task, policy) => simulatedGroup(task, { policy: { temperature: 0.6, ...policy } });
    const [faulty, ...more] = groupOf(0, { raw: 'sampler' });
    // Four turns make it long enough to be judged alone.
    const [{ nodes, calls }] = faulty.traces;
    for (const { traces } of more) {
      const [prompt, reply] = traces[0].nodes;
      nodes.push({ ...prompt, parent: nodes.length - 1 }, { ...reply, parent: nodes.length });
      calls.push({ ...traces[0].calls[0], node: nodes.length - 1, usage: undefined });
    }
    const healthy = Array.from({ length: 30 }, (_, task) => groupOf(task + 1)).flat();
    const path = fileOf(jsonLines([faulty, ...healthy]));
    const errors = (findings) => findings.filter(([, severity]) => severity === 'error');
    const alone = errors(brief(check(fileOf(jsonLines([faulty])), '--json').json()));
    expect(alone.map(([rule]) => rule)).toEqual(['logprob-scale-mismatch']);

    const run = await serve(path);
    expect(errors(brief(check(path, '--json', '--trace', 'stock-0-0').json()))).toEqual(alone);
    expect(errors(await inPage(run, 'stock-0-0'))).toEqual(alone);
    expect(errors(await inPage(run, 'stock-0-0', { inRun: undefined }))).toEqual(alone);
  });
});
