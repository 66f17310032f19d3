import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import * as z from 'zod/mini';
import { configSchema } from '../server/config';
import { capture } from '../testing/captures';
import { EXAMPLE_RUN, exampleEpisode, exampleLines, graphScenarios, projectPath } from '../testing/fixtures';
import { jsonLines } from '../testing/generate';
import { launchApp, runCli, tempFolder } from '../testing/processes';
import { testUpstream } from '../testing/servers';

describe('show', () => {
  test('--json follows the contract for every scenario', () => {
    const result = runCli(['show', EXAMPLE_RUN, '--json']);
    const lines = result.json();
    expect([result.status, lines.length]).toEqual([0, 39]);
    graphScenarios().forEach(({ name, trace_id, turns, expected }, line) => {
      const { message, finish_reason } = turns.at(-1).response.choices[0];
      expect(lines[line]).toEqual({
        id: trace_id,
        reward: expect.any(Number),
        step: null,
        task: name,
        group: expect.any(String),
        metrics: expect.any(Object),
        ok: true,
        truncated: finish_reason === 'length',
        turns: turns.length,
        nodes: expected.nodes.length,
        branches: expected.branches.map((each) => ({
          tokens: each.num_tokens,
          sampled: each.num_sampled,
          trained: each.num_trained,
        })),
        forks: expected.forks.map((fork) => ({
          cause: fork.cause,
          node: fork.first_new_node,
          offset: fork.first_diverging_offset,
        })),
        reply: {
          text: message.content ?? '',
          reasoning: message.reasoning ?? message.reasoning_content ?? null,
          toolCalls: [],
          finishReason: finish_reason,
        },
      });
    });
    expect(lines[19]).toMatchObject({
      ok: false,
      reward: null,
      reply: { finishReason: 'tool_calls', toolCalls: [{ arguments: expect.any(String) }] },
    });
    expect(result.stderr).toContain('line 20: episode c7fc4e9d3aa4d0654204b91e83f22475 has no trace (SandboxError');
  });

  test('bad lines go to stderr, and the rest to stdout', () => {
    const folder = tempFolder({ 'traces.jsonl': `oops\n${exampleLines()[0]}\n{"id":` });
    const result = runCli(['show', folder, '--json']);
    expect([result.status, result.json().length]).toEqual([0, 1]);
    expect(result.stderr).toMatch(
      /line 1: not JSON[\s\S]*line 3: the last line is cut off[\s\S]*2 records skipped; the other 1 loaded/,
    );
  });

  test('trace text cannot drive the terminal', () => {
    const episode = exampleEpisode('linear_multi_turn');
    const text = '\u001b[2J\u009b\u202e';
    episode.task.data.name = text;
    episode.traces[0].nodes[6].message.content = text;
    const folder = tempFolder({ 'traces.jsonl': jsonLines([episode]) });
    const [plain, json] = [runCli(['show', folder]), runCli(['show', folder, '--json'])];
    expect([...(plain.stdout + json.stdout)].filter((character) => '\u001b\u009b\u202e'.includes(character))).toEqual(
      [],
    );
    expect(json.json()[0].reply.text).toBe(text);
  });

  test('a saved stream opens with the request beside it', () => {
    const [line] = runCli(['show', capture('vllm/chat-stream-tool-logprobs').path, '--json']).json();
    expect(line).toMatchObject({
      id: 'chat-stream-tool-logprobs',
      ok: true,
      reward: null,
      nodes: 2,
      branches: [{ tokens: 158, sampled: 11 }],
    });
    expect(line.reply).toMatchObject({
      reasoning: '\nUse the tool.\n',
      toolCalls: [{ name: 'get_weather', arguments: '{"city": "Paris"}' }],
    });
  });

  test('and without one, with the headers of curl -i, cut short', () => {
    const body = capture('llama/messages-stream-thinking').body.toString();
    const folder = tempFolder({
      'out.txt': `HTTP/1.1 200 OK\r\nServer: x\r\n\r\n${body.slice(0, body.indexOf('event: message_delta'))}`,
    });
    const [line] = runCli(['show', `${folder}/out.txt`, '--json']).json();
    expect(line).toMatchObject({ ok: false, nodes: 1, reply: { text: 'The answer is 5.', finishReason: null } });
  });
});

test.each([
  [['show', '/no/such/run'], '/no/such/run: no such file or folder'],
  [['/no/such/run', '--no-open'], '/no/such/run: no such file or folder'],
  [['show', tempFolder()], 'has no traces.jsonl'],
  [['show', tempFolder({ 'traces.jsonl': gzipSync('{}') })], 'not a rollout in any known format'],
  [[tempFolder({ 'traces.jsonl': 'junk\n' }), '--no-open', '--port', '0'], 'Nothing readable'],
  [['show'], "missing required argument 'path'"],
  [['--port', 'high'], 'Give a whole number from 0 to 65535'],
  [['--upstream', 'gpu-1:8000'], 'expected an http:// or https:// URL'],
  [['--upstream', 'http://127.0.0.1:1', '--api-key-env', 'UNSET_KEY'], 'UNSET_KEY, which is not set'],
  [['--tokenizer', '/no/such/tokenizer.json'], 'no such path exists'],
  [
    [
      '--config',
      `${tempFolder({ 'c.json': '{"upstreams":{"gpu":{"url":"http://127.0.0.1:1","apikey":"x"}}}' })}/c.json`,
    ],
    'upstreams.gpu: unknown key "apikey"',
  ],
])('%j exits with 2 and says why', (args, message) => {
  const { status, stderr } = runCli(args);
  expect([status, stderr]).toEqual([2, expect.stringContaining(message)]);
  expect(stderr).not.toContain('    at ');
});

test('a busy port is named', async () => {
  const { port } = await testUpstream();
  const { status, stderr } = runCli(['--port', String(port), '--no-open']);
  expect([status, stderr]).toEqual([2, expect.stringContaining(`Port ${port} is already in use`)]);
});

test('one missing path does not stop the others from opening', async () => {
  const app = await launchApp([EXAMPLE_RUN, '/no/such/run']);
  const runs = await (await fetch(`${app.url}/api/runs`)).json();
  await app.stop();
  expect([runs.length, app.output()]).toEqual([1, expect.stringContaining('/no/such/run: no such file')]);
});

test('the published JSON Schema matches the config reader (update it with `npx vitest run -u`)', async () => {
  await expect(`${JSON.stringify(z.toJSONSchema(configSchema, { io: 'input' }), null, 2)}\n`).toMatchFileSnapshot(
    projectPath('tokenloupe.schema.json'),
  );
  expect(JSON.parse(readFileSync(projectPath('package.json'), 'utf8')).files).toContain('tokenloupe.schema.json');
});
