import { describe, expect, test } from 'vitest';
import { commitResponse } from '../../../../testing/captures';
import { findingsIn, rulesOf } from '../../../../testing/checks';
import { read } from '../../../../testing/fixtures';
import { PREFIX_AND_MASK_FAULTS, plantedEpisode, recipeRollout } from '../../../../testing/planted/prefix-and-masks';
import { checkTrace } from '../../check';

const traceOf = (record) => read(record).traces[0];
const check = (record, model = {}) => findingsIn(traceOf(record), model);
const finding = (rule, text, fields = {}) => [{ rule, message: expect.stringContaining(text), ...fields }];

function damaged(damage) {
  const episode = recipeRollout('eggs').episode();
  damage(episode.traces[0].nodes, episode);
  return episode;
}

test.each(PREFIX_AND_MASK_FAULTS)('the planted $rule raises nothing else', ({ rule, episode }) => {
  expect(rulesOf(check(episode))).toEqual([rule]);
});

describe('mask-shifted', () => {
  function row(shift) {
    const { nodes } = recipeRollout('eggs');
    const mask = nodes.flatMap((node) => node.mask);
    return { token_ids: nodes.flatMap((node) => node.token_ids), mask: mask.map((_, i) => mask[i - shift] ?? false) };
  }

  test('is one finding for every turn of a rollout, with or without a tokenizer', () => {
    const episode = plantedEpisode('mask-shifted');
    const text = 'early, on the prompt\'s "\\n", and ends one token early, leaving out the sampled "<|im_end|>"';
    expect(check(episode)).toMatchObject(finding('mask-shifted', text, { node: 2, offset: 2, tokens: 19 }));
    expect(check(episode, { vocabulary: undefined })).toMatchObject(finding('mask-shifted', '#151645'));
  });

  test('explains the token that a late mask pushes into the next message', () => {
    const episode = damaged((nodes) => {
      nodes[2].mask[3] = false;
      nodes[3].mask[0] = true;
    });
    expect(check(episode)).toMatchObject(
      finding('mask-shifted', 'late, leaving out the sampled "About"', { offset: 3 }),
    );
  });

  test("is found in a trainer's row by the template alone", () => {
    expect(check(row(-1))).toMatchObject(finding('mask-shifted', 'starts one token early', { node: 1, offset: 0 }));
    expect(check(row(1))).toMatchObject(finding('mask-shifted', 'starts one token late', { node: 1 }));
    expect(check(row(0))).toEqual([]);
  });

  test('a mask of the wrong length also explains the logprobs that it cannot place', () => {
    const findings = check(damaged((nodes) => nodes[2].mask.pop()));
    expect(findings).toMatchObject(finding('mask-shifted', '14 entries for 15 tokens', { node: 2, tokens: 12 }));
  });
});

describe('mask-covers-input', () => {
  test('names the role, unless the message is weighted on purpose', () => {
    const episode = plantedEpisode('mask-covers-input');
    const result = episode.traces[0].nodes[3];
    const place = { node: 3, offset: 0, tokens: result.mask.length };
    expect(check(episode)).toMatchObject(finding('mask-covers-input', 'tool message', place));
    result.loss_weights = { ce: result.mask.map(() => 0.1) };
    expect(rulesOf(check(episode))).not.toContain('mask-covers-input');
  });

  test('finds a trained generation prompt', () => {
    const findings = check(damaged((nodes) => nodes[4].mask.fill(true)));
    expect(findings).toMatchObject(finding('mask-covers-input', 'generation prompt', { node: 4, end: 3, tokens: 3 }));
  });
});

describe('nothing-trained', () => {
  const withoutIds = (run) =>
    damaged((nodes, episode) => {
      episode.run = run;
      for (const node of nodes) Object.assign(node, { token_ids: [], mask: [], logprobs: [] });
    });

  test('a training rollout needs ids, and an evaluation does not', () => {
    const findings = check(withoutIds({ type: 'train' }));
    expect(findings).toMatchObject(finding('nothing-trained', '2 replies, but no token ids', { node: 2 }));
    expect(check(withoutIds({ type: 'eval' }))).toEqual([]);
  });

  test('is not checked where the run does not say whether it trains', () => {
    expect(checkTrace(traceOf(withoutIds(undefined))).notChecked).toHaveProperty('nothing-trained');
  });
});

describe('logprob-count', () => {
  test('gives both counts, and takes an empty array for unknown', () => {
    const findings = check(damaged((nodes) => nodes[2].logprobs.pop()));
    expect(findings).toMatchObject(finding('logprob-count', '11 entries for 12 sampled', { node: 2, tokens: 12 }));
    expect(check(damaged((nodes) => nodes[2].logprobs.splice(0)))).toEqual([]);
  });

  test('reports a response that was refused for it', () => {
    const logprobs = { content: [{ token: 'Hello', logprob: -0.5 }] };
    const message = { role: 'assistant', content: 'Hello' };
    const choices = [{ index: 0, message, finish_reason: 'stop', token_ids: [9707, 151645], logprobs }];
    const { trace } = commitResponse(undefined, { body: { prompt_token_ids: [1], choices } });
    expect(findingsIn(trace)).toMatchObject(finding('logprob-count', '1 entry for 2 completion tokens', { call: 0 }));
  });
});

describe('routing-misaligned', () => {
  function routed(rowAt) {
    const trace = traceOf(recipeRollout('eggs').episode());
    const experts = Uint16Array.from([...trace.nodes[2].tokenIds].flatMap((_, offset) => rowAt(offset)));
    trace.nodes[2].routing = { experts, layers: 2, topK: 2 };
    return findingsIn(trace, {}, { 'routing-misaligned': { sameRows: 8 } });
  }
  const healthy = (offset) => [offset, offset + 1, offset + 2, offset + 3];

  test('finds padding rows and a row that is stuck', () => {
    expect(routed((offset) => (offset < 12 ? healthy(offset) : [0, 0, 0, 0]))).toMatchObject(
      finding('routing-misaligned', 'expert 0 twice', { node: 2, offset: 12, end: 15, tokens: 3 }),
    );
    expect(routed((offset) => healthy(Math.min(offset, 5)))).toMatchObject(
      finding('routing-misaligned', '10 tokens in a row', { offset: 5, end: 15 }),
    );
  });

  test('lets a dense layer and fill values pass', () => {
    expect(routed((offset) => [0, 0, offset, offset + 1])).toEqual([]);
    expect(routed((offset) => (offset < 4 ? healthy(offset) : [255, 255, 255, 255]))).toEqual([]);
  });
});

test('record-inconsistent reports a broken parent once, and not as a fork', () => {
  const findings = check(damaged((nodes) => Object.assign(nodes[1], { parent: 9 })));
  expect(findings).toMatchObject(finding('record-inconsistent', '9 is not a node', { node: 1, severity: 'warning' }));
  expect(check(recipeRollout('eggs').episode())).toEqual([]);
});
