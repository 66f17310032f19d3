import { describe, expect, test } from 'vitest';
import { commitResponse } from '../../../../testing/captures';
import { findingsIn, findingsInRun, rulesOf } from '../../../../testing/checks';
import { read } from '../../../../testing/fixtures';
import { REPLY_START, replyOf, simulatedGroup } from '../../../../testing/planted/logprobs-and-groups';
import { checkTrace } from '../../check';

function findingsAfter(damage, policy = {}) {
  const [episode] = simulatedGroup(1, { policy });
  damage(replyOf(episode), episode.traces[0].calls[0]);
  return findingsInRun([episode]);
}
const untouched = () => {};
const stepOf = (policy, groups = 3) =>
  Array.from({ length: groups }, (_, task) => simulatedGroup(task, { policy })).flat();

/** Two tokens from a server, the second with the given logprob entry. */
function served(entry) {
  const content = [
    { id: 9707, token: 'Hello', logprob: -0.1 },
    { id: 0, token: '!', ...entry },
  ];
  const choices = [
    { index: 0, message: { role: 'assistant', content: 'Hello!' }, logprobs: { content }, finish_reason: 'stop' },
  ];
  const { trace } = commitResponse(undefined, {
    request: { messages: [{ role: 'user', content: 'Hi' }] },
    body: { choices },
  });
  return trace;
}
const logprobFindings = (trace) => findingsIn(trace).filter(({ rule }) => rule.startsWith('logprob-'));

describe('logprob-wrong-token', () => {
  test.each([
    [1, '1 token late'],
    [-2, '2 tokens early'],
  ])('a shift of %i is one finding, and silences the statistics', (shift, words) => {
    const findings = findingsInRun(simulatedGroup(1, { policy: { shift } }));
    expect(rulesOf(findings)).toEqual(Array(4).fill('logprob-wrong-token'));
    expect(findings[0]).toMatchObject({ node: 1, message: expect.stringContaining(words) });
  });

  test('a bad first token is not a shift', () => {
    const findings = findingsAfter((reply) => {
      reply.logprobs = reply.logprobs.map((_, i) => -0.001 - 1e-4 * (i % 2));
      reply.trainer_logprobs = reply.logprobs.with(0, -9);
    });
    expect(rulesOf(findings)).toEqual(['trainer-sampler-gap']);
  });

  test("names the alternative whose value was taken, and passes the token's own", () => {
    const top_logprobs = [
      { id: 13, token: '.', logprob: -0.2 },
      { id: 0, token: '!', logprob: -1.9 },
    ];
    expect(logprobFindings(served({ logprob: -0.2, top_logprobs }))).toMatchObject([
      { rule: 'logprob-wrong-token', offset: 1, message: expect.stringContaining('belongs to "."') },
    ]);
    expect(logprobFindings(served({ logprob: -1.9, top_logprobs }))).toEqual([]);
  });
});

describe('logprob-invalid', () => {
  test.each([
    [null, 'null or NaN'],
    [-9999, '−9999'],
    [0.3, '0.3000'],
  ])('finds %s', (value, words) => {
    expect(findingsAfter((reply) => reply.logprobs.splice(20, 1, value))).toMatchObject([
      {
        rule: 'logprob-invalid',
        node: 1,
        offset: REPLY_START + 20,
        tokens: 1,
        message: expect.stringContaining(words),
      },
    ]);
  });

  test('passes rounding just above 0', () => {
    expect(findingsAfter((reply) => reply.logprobs.splice(reply.logprobs.indexOf(0), 1, 1e-7))).toEqual([]);
  });

  test('tells a null that a server sent from an entry that it never sent', () => {
    const trace = served({ logprob: null });
    expect(rulesOf(logprobFindings(trace))).toEqual(['logprob-invalid']);
    trace.nodes.at(-1).pieces[1] = undefined;
    expect(logprobFindings(trace)).toEqual([]);
  });
});

describe('logprob-placeholder', () => {
  const blank = (reply) => {
    reply.logprobs.fill(0);
    delete reply.trainer_logprobs;
  };

  test('finds a stretch padded with 0', () => {
    const findings = findingsAfter((reply) => {
      reply.logprobs.fill(-0.01, 39, 51).fill(0, 40, 50);
      reply.trainer_logprobs.fill(-0.01, 39, 51)[44] = -2.5;
    });
    expect(findings).toMatchObject([
      { rule: 'logprob-placeholder', severity: 'error', cause: 'placeholder', offset: REPLY_START + 44 },
    ]);
  });

  test('warns of a long turn of zeros, unless it was greedy', () => {
    expect(findingsAfter(blank)).toMatchObject([{ rule: 'logprob-placeholder', severity: 'warning' }]);
    const greedy = (reply, call) => {
      blank(reply);
      call.sampling.temperature = 0;
    };
    expect(findingsAfter(greedy)).toEqual([]);
  });

  test('passes the true zeros of a tight top-p', () => {
    expect(findingsAfter(untouched, { topP: 0.35 })).toMatchObject([{ cause: 'truncation' }]);
  });
});

describe('logprob-scale-mismatch', () => {
  test.each([
    [{ temperature: 0.6, raw: 'sampler' }, 'error', /sampler's logprobs were taken before.*temperature 0\.6/],
    [{ temperature: 0.9, raw: 'sampler' }, 'warning', /sampler's logprobs were taken before/],
    [{ temperature: 0.6, raw: 'trainer' }, 'error', /trainer's logprobs were taken before/],
    [{ topP: 0.8 }, 'error', /Only the sampler.*ratio 0\.9/],
  ])('%o is one finding for the step', (policy, severity, words) => {
    const findings = findingsInRun(stepOf(policy));
    expect(findings).toMatchObject([
      { rule: 'logprob-scale-mismatch', severity, message: expect.stringMatching(words) },
    ]);
    expect(findings[0].also).toHaveLength(11);
  });

  test('passes a temperature on both sides with slightly stale weights', () => {
    expect(findingsInRun(stepOf({ temperature: 0.6, drift: 0.1 }))).toEqual([]);
  });
});

test('rules without their input are not checked', () => {
  const [episode] = simulatedGroup(1);
  delete replyOf(episode).trainer_logprobs;
  expect(checkTrace(read(episode).traces[0]).notChecked).toMatchObject({
    'trainer-sampler-gap': 'trainer logprobs',
    'logprob-wrong-token': 'trainer logprobs, or alternatives with ids',
  });
  replyOf(episode).logprobs = [];
  expect(checkTrace(read(episode).traces[0]).notChecked).toMatchObject({
    'logprob-invalid': 'logprobs',
    'logprob-placeholder': 'logprobs',
  });
});
