import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { commitResponse } from '../../../testing/captures';
import { graphScenarios } from '../../../testing/fixtures';
import { setIn } from '../../support/json';

const [packedTurn, listTurn] = graphScenarios().find(({ name }) => name === 'masks_and_experts').turns;
const packed = (values, dtype) => ({
  data: Buffer.from(values.buffer).toString('base64'),
  shape: [values.length],
  dtype,
});
const choice = (...path) => ['choices', 0, ...path];
const metadata = (...path) => ['training_metadata', ...path];
const native = (ids) => ({ content: ids.map((id) => ({ token: `token_id:${id}`, logprob: -1 })) });
const IDS = packedTurn.response.choices[0].token_ids;

const commit = (edits, { request, response } = packedTurn, trace = undefined) =>
  commitResponse(trace, { request, body: edits.reduce((body, [path, value]) => setIn(body, path, value), response) });

describe('a response that breaks a rule is refused whole, and stays inspectable', () => {
  const unpacked = [choice('completion_logprobs'), undefined];
  test.each([
    [1, 'no prompt ids', [[['prompt_token_ids'], undefined]]],
    [1, 'no completion ids', [[choice('token_ids'), undefined]]],
    [2, 'no logprobs', [unpacked]],
    [3, 'too few native logprobs', [unpacked, [choice('logprobs'), native(IDS.slice(1))]]],
    [3, 'a label for another id', [unpacked, [choice('logprobs'), native(IDS.with(2, 5))]]],
    [4, 'too few packed logprobs', [[choice('completion_logprobs'), packed(new Float32Array(6), 'float32')]]],
    [4, 'a NaN', [[choice('completion_logprobs'), packed(new Float32Array(7).fill(Number.NaN), 'float32')]]],
    [4, 'a shape far beyond its bytes', [[choice('completion_logprobs', 'shape'), [2 ** 40]]]],
    [4, 'bad base64', [[choice('completion_logprobs', 'data'), '!']]],
    [5, 'no spans', [[metadata('message_spans'), null]]],
    [6, 'a span too many', [[metadata('message_spans', 1), [9, 10]]]],
    [7, 'a span past the prompt', [[metadata('message_spans', 0), [0, 17]]]],
    [7, 'a span that runs backwards', [[metadata('message_spans', 0), [5, 4]]]],
    [8, 'short content flags', [[metadata('is_content'), [true]]]],
    [9, 'too few mask rows', [[choice('sampling_mask'), [[1]]]]],
    [
      9,
      'a negative count',
      [[choice('sampling_mask', 'counts'), packed(Int32Array.of(22, -1, 0, 0, 0, 0, 0), 'int32')]],
    ],
    [9, 'counts that miss the ids', [[choice('sampling_mask', 'counts'), packed(new Int32Array(7), 'int32')]]],
    [10, 'routing from the wrong position', [[choice('routed_experts', 'start'), 3]]],
    [10, 'routing that is not .npy', [[choice('routed_experts'), 'AAAAAAAAAAAAAAAAAAAA']]],
  ])('rule %i: %s', (rule, _name, edits) => {
    const before = commit([]).trace;
    const { trace, exchange } = commit(edits, packedTurn, before);
    expect(exchange.refusal.rule).toBe(rule);
    expect(trace.nodes).toBe(before.nodes);
    expect(trace.calls.at(-1)).toMatchObject({
      error: { statusCode: 502 },
      exchange: { frames: [{}], assembled: { object: 'chat.completion' } },
    });
  });

  test('native logprobs with the right labels pass', () => {
    expect(commit([unpacked, [choice('logprobs'), native(IDS)]]).trace.nodes[1].values.logprobs.at(-1)).toBe(-1);
  });

  test('logprobs are optional, and missing usage is counted from the ids', () => {
    const { trace } = commit([unpacked, [['usage'], undefined]], {
      ...packedTurn,
      request: { ...packedTurn.request, logprobs: undefined },
    });
    expect(trace.nodes[1].values).toEqual({});
    expect(trace.calls[0].usage).toEqual({ promptTokens: 16, completionTokens: 7, countedFromIds: true });
  });
});

test('damaged packed arrays are refused or read, and never crash', () => {
  const arrays = [
    choice('completion_logprobs'),
    choice('sampling_mask', 'ids'),
    choice('sampling_mask', 'counts'),
    choice('routed_experts'),
  ];
  const field = fc.oneof(
    fc.tuple(
      fc.constant('shape'),
      fc.array(fc.oneof(fc.integer({ min: -1, max: 24 }), fc.maxSafeNat()), { maxLength: 4 }),
    ),
    fc.tuple(fc.constant('data'), fc.base64String({ maxLength: 120, size: 'max' })),
    fc.tuple(
      fc.constantFrom('dtype', 'start', 'data', 'shape'),
      fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.constantFrom('uint16', 'int32', 0.5)),
    ),
  );
  const settles = ({ exchange, replies }) => void expect(replies.length).toBe(exchange.refusal ? 0 : 1);
  fc.assert(
    fc.property(fc.constantFrom(...arrays), field, (path, [key, value]) => settles(commit([[[...path, key], value]]))),
    { seed: 10, numRuns: 1000 },
  );

  const npy = Buffer.from(listTurn.response.choices[0].routed_experts, 'base64');
  const damagedNpy = fc.property(fc.nat(80), fc.nat(255), fc.option(fc.nat(npy.length)), (at, byte, length) =>
    settles(
      commit(
        [
          [
            choice('routed_experts'),
            Buffer.from(npy)
              .fill(byte, at, at + 1)
              .subarray(0, length ?? npy.length)
              .toString('base64'),
          ],
        ],
        listTurn,
      ),
    ),
  );
  fc.assert(damagedNpy, { seed: 11, numRuns: 1000 });
});
