import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { commitResponse } from '../../testing/captures';
import { graphScenarios, qwen3 } from '../../testing/fixtures';
import { fromUtf8 } from '../support/bytes';
import { commitTurn } from './commit';
import { findForks } from './forks';
import { countBranches, graphOf, pathTo } from './graph';
import { Sequence } from './sequence';
import { emptyTrace } from './trace';
import { TurnRefused } from './turn';

const flags = (column) => Array.from(column ?? [], Boolean);

function play(turns) {
  let trace;
  const commits = turns.map(({ request, response }) => {
    const before = trace?.nodes.length ?? 0;
    const committed = commitResponse(trace, { request, body: response });
    expect(committed.exchange.refusal).toBeUndefined();
    trace = committed.trace;
    return [committed.replies[0], request.messages.length + 1 - (trace.nodes.length - before)];
  });
  return { trace, commits };
}

describe.each(graphScenarios())('graph vector $name', ({ turns, expected }) => {
  test('gives the expected nodes', () => {
    const { trace, commits } = play(turns);
    expect(commits).toEqual(expected.commits.map((commit) => [commit.assistant_node, commit.reused_nodes]));
    const nodes = trace.nodes.map((node) => {
      const { routing, samplingMask } = node;
      return {
        parent: node.parent,
        role: node.message.role,
        sampled: node.sampled,
        token_ids: [...node.tokenIds],
        mask: flags(node.mask),
        is_content: flags(node.isContent),
        logprobs: [...(node.values.logprobs ?? [])].filter((_, offset) => node.mask[offset]),
        text: fromUtf8(qwen3().decode(node.tokenIds)),
        sampling_mask: samplingMask && { ids: [...samplingMask.ids], counts: [...samplingMask.counts] },
        routed_experts_shape: routing && [
          routing.experts.length / routing.layers / routing.topK,
          routing.layers,
          routing.topK,
        ],
        routed_experts_first_row: routing && [[...routing.experts.slice(0, 2)], [...routing.experts.slice(2, 4)]],
      };
    });
    expect(nodes).toEqual(expected.nodes);
  });

  test('gives the expected branches and forks', () => {
    const { trace } = play(turns);
    const branches = countBranches(trace).map(({ tokens, sampled, trained }, index) => ({
      index,
      nodes: pathTo(trace, graphOf(trace).leaves[index]),
      num_tokens: tokens,
      num_sampled: sampled,
      num_trained: trained,
    }));
    expect(branches).toEqual(expected.branches);
    expect(
      findForks(trace).map((fork) => [
        fork.cause,
        trace.nodes[fork.node].parent,
        fork.node,
        fork.sharedTokens,
        fork.offset,
      ]),
    ).toEqual(
      expected.forks.map((fork) => [
        fork.cause,
        fork.parent_node,
        fork.first_new_node,
        fork.shared_tokens,
        fork.first_diverging_offset,
      ]),
    );
  });
});

test("a later turn gives a reply's last token its real experts", () => {
  const { turns } = graphScenarios().find(({ name }) => name === 'masks_and_experts');
  expect(play(turns.slice(0, 1)).trace.nodes[1].routing.lastRowCopied).toBe(true);
  const { routing } = play(turns).trace.nodes[1];
  const rows = Buffer.from(turns[1].response.choices[0].routed_experts, 'base64').subarray(128);
  expect(routing.lastRowCopied).toBe(false);
  expect([...routing.experts.slice(-4)]).toEqual([...rows.subarray(22 * 4, 23 * 4)]);
});

describe('for any sequence of turns', () => {
  // Tiny alphabets make shared prefixes, equal messages and near misses common.
  const ids = fc.array(fc.integer({ min: 0, max: 1 }), { maxLength: 2 });
  const said = fc.record({ role: fc.constantFrom('user', 'assistant'), content: fc.constantFrom('a', 'b') });
  const step = fc.record({
    continues: fc.option(fc.nat()),
    added: fc.array(fc.record({ message: said, ids, spanned: fc.boolean() }), { maxLength: 3 }),
    withSpans: fc.boolean(),
    generationPrompt: ids,
    reply: said,
    completion: ids,
    damage: fc.option(fc.constantFrom('logprobs', 'span count', 'span order', 'is_content', 'mask', 'routing'), {
      freq: 2,
    }),
  });

  function turnOf(history, { withSpans, generationPrompt, reply, completion }) {
    let end = 0;
    const spans = history.map((entry) => {
      end += entry.ids.length;
      return entry.spanned ? [end - entry.ids.length, end] : null;
    });
    const prompt = Int32Array.from([...history.flatMap((entry) => entry.ids), ...generationPrompt]);
    return {
      messages: history.map((entry) => entry.message),
      tools: [],
      reply: { ...reply, role: 'assistant' },
      call: {},
      prompt: { ids: prompt, spans: withSpans ? spans : undefined },
      completion: { ids: Int32Array.from(completion), logprobs: Float64Array.from(completion, () => -1) },
    };
  }

  function damaged(turn, damage) {
    const { prompt, completion, messages } = turn;
    const tooLong = prompt.ids.length + completion.ids.length + 1;
    return {
      logprobs: { ...turn, completion: { ...completion, logprobs: new Float64Array(tooLong) } },
      'span count': { ...turn, prompt: { ...prompt, spans: [...messages.map(() => null), null] } },
      'span order': { ...turn, messages: [turn.reply], prompt: { ...prompt, spans: [[0, tooLong]] } },
      is_content: { ...turn, prompt: { ...prompt, isContent: new Uint8Array(tooLong) } },
      mask: {
        ...turn,
        completion: { ...completion, samplingMask: { ids: Int32Array.of(1), counts: completion.ids.map(() => 0) } },
      },
      routing: { ...turn, routing: { experts: new Uint16Array(tooLong), layers: 1, topK: 1, start: 0 } },
    }[damage];
  }

  test('each path is prompt plus completion, fork offsets match brute force, and a refused turn changes nothing', () => {
    const property = fc.property(fc.array(step, { minLength: 1, maxLength: 14, size: 'max' }), (steps) => {
      let trace = emptyTrace('trace');
      const histories = [[]];
      const committed = [];
      for (const each of steps) {
        const history = [...histories[(each.continues ?? 0) % histories.length], ...each.added];
        const turn = turnOf(history, each);
        const before = structuredClone(trace);
        if (each.damage) {
          expect(() => commitTurn(trace, damaged(turn, each.damage))).toThrow(TurnRefused);
          expect(trace).toEqual(before);
        }
        const commit = commitTurn(trace, turn);
        expect(trace).toEqual(before);
        const tokens = [...turn.prompt.ids, ...turn.completion.ids];
        const fork = findForks(commit.trace).find(({ node }) => node === trace.nodes.length);
        if (fork && fork.offset !== null) {
          const shared = committed.map((other) => [...tokens, -1].findIndex((id, i) => id !== other.tokens[i]));
          expect(fork.offset).toBe(Math.max(...shared));
        }
        trace = commit.trace;
        committed.push({ node: commit.assistantNode, tokens });
        histories.push([
          ...history,
          { message: turn.reply, ids: [...each.generationPrompt, ...each.completion], spanned: true },
        ]);
      }
      for (const { node, tokens } of committed) expect([...new Sequence(trace, node).tokenIds()]).toEqual(tokens);
      expect(findForks(trace)).toHaveLength(graphOf(trace).leaves.length - 1);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});
