import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { sharedPath } from '../../../testing/fixtures';
import { importRecord } from '../../formats';
import { checkSteps, checkTrace } from '../check';

/** By rollout, its findings about logprobs. */
function findingsIn(path) {
  const lines = readFileSync(sharedPath(`samples/${path}.jsonl`), 'utf8')
    .trimEnd()
    .split('\n');
  const checked = lines.map((line) => checkTrace(importRecord(Buffer.from(line), 'line').traces[0]));
  const all = [...checked.flatMap(({ findings }) => findings), ...checkSteps(checked).findings];
  return Object.fromEntries(
    checked.map(({ facts: { id } }) => {
      const own = all.filter(
        ({ rule, trace, also = [] }) => /^(logprob|trainer)/.test(rule) && [trace, ...also].includes(id),
      );
      return [id, [...new Set(own.map(({ cause, rule, severity }) => `${cause ?? rule} ${severity}`))].join()];
    }),
  );
}

const entries = (table) =>
  Object.entries(table).flatMap(([found, names]) => names.split(' ').map((name) => [name, found]));

test.each(
  entries({
    '': 'healthy-fp32 healthy-bf16 healthy-temp07',
    'temperature error': 'fault-before-temp fault-before-temp-nosampling fault-before-temp-24tok fault-trainer-no-temp',
    'truncation error': 'fault-top-p fault-top-p-nosampling fault-top-p-24tok',
    'truncation info': 'fault-top-p-raw-both',
    'stale-weights info': 'fault-weights-1pct',
    'stale-weights warning': 'fault-weights-3pct fault-weights-6pct',
    'shifted error': 'fault-shift-array fault-shift-array-24tok',
    'other-tokens error': 'fault-shift-logits',
  }),
)('every rollout of %s has "%s"', (name, found) => {
  expect(Object.values(findingsIn(`real-logprobs/${name}`))).toEqual(Array(8).fill(found));
});

test('the simulated faults are told apart, though they share a step', () => {
  expect(findingsIn('simulated-mismatch')).toEqual(
    Object.fromEntries(
      entries({
        '': 'clean identical greedy',
        'temperature error':
          'temp-sampler-raw temp-trainer-raw temp-hot-sampler-raw temp-unrecorded topp-and-trainer-raw',
        'truncation error': 'topp topp-unrecorded',
        'truncation warning': 'topp-temp-ok',
        'truncation info': 'topp-raw-both',
        'stale-weights warning': 'stale stale-unrecorded',
        'shifted error': 'shift-late shift5',
        'outliers warning': 'one-outlier first-token',
        'placeholder error': 'trainer-zeros sampler-zeros nocut-zeros',
        'logprob-invalid error': 'neg-inf',
        'unknown warning': 'second-turn-bad nocut-turn2',
        'sign-flipped error': 'nll',
        'other-tokens error': 'swapped-rows',
      }),
    ),
  );
});
