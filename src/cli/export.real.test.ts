import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { TOKEN_COLUMNS } from '../core/export/token-columns';
import { writeEpisode } from '../core/export/verifiers';
import { describeTrace } from '../core/trace/summary';
import { commitResponse, modelCalls } from '../testing/captures';
import { EXAMPLE_RUN, exampleEpisode, exampleLines, projectPath, qwen3, read, sharedPath } from '../testing/fixtures';
import { jsonLines, longEpisode } from '../testing/generate';
import { opened } from '../testing/opened';
import { jsonLinesIn, runCli, tempFolder } from '../testing/processes';
import { readWithPython } from '../testing/python/peers';

/** Gives the new folder that holds the file. */
function exported(input, format, name) {
  const folder = tempFolder();
  const { status, stderr } = runCli(['export', input, '--format', format, '--out', `${folder}/${name}`]);
  expect(status, stderr).toBe(0);
  return folder;
}

const asVerifiers = (input) => exported(input, 'verifiers', 'traces.jsonl');
const known = (logprob) => (logprob > -9999 ? logprob : null);
const tracesOf = (episodes) => episodes.flatMap(({ traces }) => traces);

/** The examples were written by verifiers 0.3.1, whose retry settings 0.4.0 refuses. */
function loadableExamples() {
  const episodes = exampleLines().map((line) => JSON.parse(line));
  for (const { agent } of tracesOf(episodes)) delete agent.config.retries;
  return episodes;
}

function publicInputs() {
  const folder = sharedPath('samples/public');
  return readdirSync(folder, { recursive: true })
    .map((path) => `${folder}/${path}`)
    .filter((path) => statSync(path).isFile() && !path.endsWith('metadata.json'))
    .concat(
      projectPath('src/testing/fixtures/recording-v1.jsonl'),
      projectPath('src/testing/fixtures/replay-v1.jsonl'),
    );
}

function oddTraces() {
  const odd = exampleEpisode('linear_multi_turn');
  const [{ nodes, calls, agent }] = odd.traces;
  nodes[0].message.role = 'developer';
  nodes[1].message.content = [{ type: 'input_audio' }, { type: 'image_url', image_url: 'data:,' }];
  nodes[2].message.content = [{ type: 'text', text: 'Titan \ud800' }];
  nodes[2].logprobs[0] = null;
  Object.assign(calls[0], { finish_reason: 'content_filter', usage: { completion_tokens: 1 } });
  agent.config.client = { renderer_model_name: 'Qwen/Qwen3-8B' };
  odd.run = { type: 'train', step: 3 };
  return [...read(odd).traces, ...modelCalls().map((call) => commitResponse(undefined, call).trace)];
}

describe('verifiers', () => {
  const inputs = publicInputs();
  const odd = oddTraces();
  let original;
  let copy;
  let oddEpisodes;
  let exports;

  // One Python process reads them all, since importing verifiers takes seconds.
  beforeAll(() => {
    const folderOf = (episodes) => tempFolder({ 'traces.jsonl': jsonLines(episodes) });
    [original, copy, oddEpisodes, ...exports] = readWithPython('verifiers', [
      folderOf(loadableExamples()),
      asVerifiers(EXAMPLE_RUN),
      folderOf(odd.map((trace) => writeEpisode([trace]))),
      ...inputs.map(asVerifiers),
    ]);
  }, 300_000);

  test('reads the same episodes from the export as from the original, and agrees with the samples', () => {
    expect(copy).toHaveLength(exampleLines().length);
    expect(copy).toEqual(original);

    const samples = ['split=train', 'split=eval'].flatMap((filter) =>
      runCli(['export', EXAMPLE_RUN, '--format', 'samples', '--filter', filter]).json(),
    );
    expect(samples.length).toBeGreaterThan(exampleLines().length);
    for (const sample of samples) {
      const branch = tracesOf(original).find(({ id }) => id === sample.trace).branches[sample.branch];
      expect(sample.token_ids).toEqual(branch.token_ids);
      expect(sample.logprobs).toEqual(
        branch.logprobs.map((logprob, i) => (branch.has_logprob[i] ? known(logprob) : null)),
      );
    }
  });

  test('loads the export of every public sample and of a recording, with the same branches', async () => {
    for (const [position, input] of inputs.entries()) {
      const ours = (await opened(input)).traces.map((trace) => describeTrace(trace));
      const found = tracesOf(exports[position]).map(({ id, reward, turns, branches }) => ({
        id,
        reward,
        turns,
        tokens: branches.map((branch) => branch.token_ids.length),
      }));
      expect(found, input).toEqual(
        ours.map(({ id, reward, turns, branches }) => ({
          id,
          turns,
          reward: expect.closeTo(reward ?? 0, 9),
          tokens: branches.map((branch) => branch.tokens),
        })),
      );
    }
  });

  test('loads real server replies, and traces with what it has no type for', () => {
    expect(
      tracesOf(oddEpisodes).map(({ branches }) => branches.flatMap((branch) => branch.token_ids).length > 0),
    ).toEqual(odd.map((trace) => trace.nodes.some((node) => node.tokenIds.length)));
  });
});

test('pyarrow and DuckDB read every token back, across row groups', () => {
  const episodes = [...jsonLinesIn(exampleLines().join('\n')), longEpisode('long', 72_000)];
  const folder = exported(tempFolder({ 'traces.jsonl': jsonLines(episodes) }), 'parquet', 'tokens.parquet');
  const expected = tracesOf(episodes).flatMap(({ id, nodes }) =>
    nodes.flatMap(({ token_ids, mask, logprobs }, node) => {
      let rank = 0;
      return token_ids.map((token, offset) => {
        const logprob = mask[offset] ? known(logprobs[rank++]) : null;
        return JSON.stringify([id, node, offset, token, mask[offset], logprob]);
      });
    }),
  );
  const names = ['trace', 'node', 'node_offset', 'token_id', 'sampled', 'logprob'];

  const { groups, columns } = readWithPython('pyarrow', ['tokens.parquet'], folder);
  expect(groups).toBe(2);
  expect(columns.trace.map((_, row) => JSON.stringify(names.map((name) => columns[name][row])))).toEqual(expected);
  const spelled = columns.token_id.map((id) => Buffer.from(qwen3().bytesOf(id)).toString('hex'));
  expect(columns.token_bytes).toEqual(spelled);
  expect(
    columns.token_text.map((text, row) => (text === null ? spelled[row] : Buffer.from(text).toString('hex'))),
  ).toEqual(spelled);

  const rows = readWithPython('duckdb', [`SELECT ${names} FROM 'tokens.parquet'`], folder);
  expect(rows.map((row) => JSON.stringify(row))).toEqual(expected);
});

test('the manual lists every Parquet column, and its query runs', () => {
  const manual = readFileSync(projectPath('docs/exporting.md'), 'utf8');
  const schema = manual.slice(manual.indexOf('## Parquet'));
  expect(TOKEN_COLUMNS.filter(({ name }) => !schema.includes(`\`${name}\``))).toEqual([]);
  const [, query] = /```sql\n(.*?)```/s.exec(manual);
  const rows = readWithPython('duckdb', [query], exported(EXAMPLE_RUN, 'parquet', 'tokens.parquet'));
  const row = [expect.any(String), expect.any(Number), expect.any(Number), expect.any(String)];
  expect(rows).toEqual([row, row, row]);
});

test("Python's csv reads awkward text back", () => {
  const episode = exampleEpisode('linear_multi_turn');
  episode.task.data.name = '=HYPERLINK("x", "y")\r\n🦩';
  const input = `${tempFolder()}/traces.jsonl`;
  writeFileSync(input, jsonLines([episode]));
  const rows = readWithPython('csv', ['rollouts.csv'], exported(input, 'csv', 'rollouts.csv'));
  expect(rows).toMatchObject([{ task: `'${episode.task.data.name}`, reward: '1', step: '' }]);
});
