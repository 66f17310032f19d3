import { describe, expect, test } from 'vitest';
import { exampleEpisode, exampleTrace, graphScenarios, projectPath, qwen3, read } from '../../testing/fixtures';
import { opened } from '../../testing/opened';
import { EXAMPLES } from '../runs/examples';
import { findForks, tokensProcessedAgain } from './forks';
import { countBranches } from './graph';

const causes = (trace, vocabulary) => findForks(trace, vocabulary).map((fork) => fork.cause);

describe.each([
  ['from the trace alone', () => undefined],
  ['with a tokenizer', qwen3],
])('saved traces, %s', (_how, vocabulary) => {
  test.each(graphScenarios())('$name', ({ name, expected }) => {
    const forks = findForks(exampleTrace(name), vocabulary());
    expect(forks.map((fork) => [fork.cause, fork.node, fork.sharedTokens, fork.offset])).toEqual(
      expected.forks.map((fork) => [fork.cause, fork.first_new_node, fork.shared_tokens, fork.first_diverging_offset]),
    );
  });

  test('drift in the reasoning of a tool call is not blamed on the call', () => {
    expect(causes(exampleTrace('long_agent_loop'), vocabulary())).toEqual(['bpe_drift', 'history_compaction']);
  });
});

test('the example that opens first forks for what its harness did, and a compaction after edits is not one more edit', async () => {
  const [{ traces: files, example }] = EXAMPLES;
  const { traces } = await opened(projectPath(`public/${files[0]}`));
  expect(
    causes(
      traces.find(({ id }) => id === example.firstTrace),
      undefined,
    ),
  ).toEqual([
    'history_edited',
    'history_edited',
    'retry',
    // The call that asks for the summary, and the one that goes on from it.
    'history_compaction',
    'history_compaction',
  ]);
});

test('a tokenizer makes drift certain', () => {
  expect(findForks(exampleTrace('bpe_drift'))[0].certain).toBe(false);
  expect(findForks(exampleTrace('bpe_drift'), qwen3())[0].certain).toBe(true);
});

test('equal messages whose text changed are not called drift when a tokenizer shows otherwise', () => {
  const episode = exampleEpisode('bpe_drift');
  episode.traces[0].nodes[5].token_ids[9] = 9707;
  expect(causes(read(episode).traces[0], qwen3())).toEqual(['unknown']);
});

test('rewording an early question is an edit, however many turns it leaves behind', () => {
  const episode = exampleEpisode('history_compaction');
  episode.traces[0].nodes[8].message.content = 'Find out why the weekly export fails.';
  expect(causes(read(episode).traces[0])).toEqual(['history_edited']);
});

test('the cost is the shared prefix plus the copy of the reply', () => {
  expect(findForks(exampleTrace('reasoning_dropped')).map(tokensProcessedAgain)).toEqual([26 + 8, 45 + 8]);
  expect(findForks(exampleTrace('eval_no_token_ids')).map(tokensProcessedAgain)).toEqual([null]);
});

describe('training', () => {
  const trained = (episode) => countBranches(read(episode).traces[0]).map((branch) => branch.trained);

  test('a failed rollout or an untrainable agent trains nothing', () => {
    expect(trained(exampleEpisode('errored_mid_trace'))).toEqual([0]);
    const episode = exampleEpisode('linear_multi_turn');
    episode.traces[0].agent.trainable = false;
    expect(trained(episode)).toEqual([0]);
  });

  test('a rejected summary is skipped, and its shared nodes train in the next branch', () => {
    const episode = exampleEpisode('bpe_drift');
    const [first, second] = trained(episode);
    const { nodes } = episode.traces[0];
    nodes[4].semantic_parents = [{ node: 2, type: 'compaction_attempt' }];
    expect(trained(episode)).toEqual([0, second + nodes[2].logprobs.length]);
    nodes[7].semantic_parents = [{ node: 4, type: 'compaction' }];
    expect(trained(episode)).toEqual([first, second]);
  });
});

test('a root made by cutting a bad parent is not called a sub-agent', () => {
  const episode = exampleEpisode('tool_calls');
  episode.traces[0].nodes[3].parent = 5;
  expect(causes(read(episode).traces[0])).toEqual(['unknown']);
});

test('dropped reasoning is still seen in a reply with gaps, and nothing else is claimed of one', () => {
  const withGaps = (name, node) => {
    const trace = exampleTrace(name);
    return { ...trace, nodes: trace.nodes.with(node, { ...trace.nodes[node], missing: { count: 1, gaps: [] } }) };
  };
  expect([causes(withGaps('reasoning_dropped', 2))[0], causes(withGaps('bpe_drift', 4))[0]]).toEqual([
    'reasoning_dropped',
    'unknown',
  ]);
});
