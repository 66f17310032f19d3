import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { projectPath, read } from '../../../testing/fixtures';
import { random } from '../../../testing/generate';
import { simulateTurn } from '../../../testing/planted/simulated-policy';
import { checkSteps, checkTrace } from '../check';
import { reportOn } from '../explain';
import { RunCheck } from '../run-check';

/** For each way of scoring, the first 24 logprobs of 8 replies of SmolLM2-135M-Instruct. */
const REAL = readFileSync(projectPath('src/testing/fixtures/smollm2-logprobs.jsonl'), 'utf8')
  .trimEnd()
  .split('\n')
  .map((line) => JSON.parse(line));

const recordOf = (id, sampler, trainer, sampling) => ({
  id,
  step: 1,
  task: id,
  token_ids: [1, ...Array.from(sampler, (_, i) => 100 + i)],
  mask: [0, ...Array.from(sampler, () => 1)],
  logprobs: [...sampler],
  trainer_logprobs: [...trainer],
  sampling,
});

function real(name, change = () => {}) {
  const { sampler, trainer, sampling } = REAL.find((each) => each.name === name);
  return sampler.map((own, each) => {
    const record = recordOf(`${name}-${each}`, own, trainer[each], sampling);
    return { ...record, ...change(record, each) };
  });
}
const healthy = (change) => real('healthy-bf16', change);

function check(records, settings) {
  const checked = records.map((record) => checkTrace(read(record).traces[0], {}, settings));
  const { findings, diagnoses } = checkSteps(checked, settings);
  return { findings: [...checked.flatMap((own) => own.findings), ...findings], diagnoses };
}
const verdictsOf = (records, settings) =>
  check(records, settings).diagnoses.map(({ diagnosis }) => [diagnosis.cause, diagnosis.severity, diagnosis.rollouts]);

const late = (by) => (record) => ({ logprobs: record.logprobs.map((_, i) => record.logprobs[i - by] ?? 0) });
const negated = (side) => (record) => ({ [side]: record[side].map((value) => -value) });
const filled = (side, value) => (record) => ({ [side]: record[side].fill(value, 12) });
const swapped = (_record, each) => ({ trainer_logprobs: healthy().at(each - 4).trainer_logprobs });

test.each([
  ['bf16', healthy(), 'noise', undefined, /ordinary precision noise: KL 0\.00/],
  ['a late array', healthy(late(1)), 'shifted', 'error', /1 token late/],
  ['an early array', healthy(late(-5)), 'shifted', 'error', /5 tokens early/],
  ['unshifted logits', real('fault-shift-logits'), 'other-tokens', 'error', /other tokens/],
  ['swapped rows', healthy(swapped), 'other-tokens', 'error', /other tokens/],
  ["the trainer's loss", healthy(negated('trainer_logprobs')), 'sign-flipped', 'error', /trainer's/],
  ["the sampler's loss", healthy(negated('logprobs')), 'sign-flipped', 'error', /sampler's/],
  ['padding with 0', healthy(filled('logprobs', 0)), 'placeholder', 'error', /sampler's/],
  ['padding with −100', healthy(filled('trainer_logprobs', -100)), 'placeholder', 'error', /trainer's/],
  ['a raw sampler', real('fault-before-temp'), 'temperature', 'error', /sampler's/],
  ['a raw trainer', real('fault-trainer-no-temp'), 'temperature', 'error', /trainer's/],
  ['top-p', real('fault-top-p'), 'truncation', 'error', /Only the sampler/],
  ['top-p, unrecorded', real('fault-top-p', () => ({ sampling: {} })), 'truncation', 'error', /none was recorded/],
  ['top-p on neither side', real('fault-top-p-raw-both'), 'noise', 'info', /both ignore the recorded top-p/],
  ['moved weights', real('fault-weights-3pct'), 'stale-weights', 'warning', /stale weights/],
])('%s, in 8 rollouts of 24 tokens', (_name, records, cause, severity, words) => {
  const { diagnoses, findings } = check(records);
  expect(diagnoses).toMatchObject([
    { diagnosis: { cause, severity, rollouts: 8, headline: expect.stringMatching(words) } },
  ]);
  expect(findings.flatMap(({ trace, also = [] }) => [trace, ...also])).toHaveLength(severity ? 8 : 0);
});

test.each([
  ['fault-top-p', { sampling: { temperature: 1, top_p: 1 } }, 'Top-p was 1'],
  ['fault-before-temp', { sampling: { temperature: 1 } }, 'temperature was 1'],
  ['fault-weights-3pct', { metrics: { staleness: 0 } }, 'in the step that sampled it'],
])('the cause of %s is not named where %o excludes it', (name, recorded, words) => {
  const { findings } = check(real(name, () => recorded));
  expect(new Set(findings.map(({ cause, severity }) => `${cause} ${severity}`))).toEqual(new Set(['unknown warning']));
  expect(findings[0].message).toContain(words);
});

test('each rollout of a mixed pool gets its own cause', () => {
  const outlier = (record) => ({ trainer_logprobs: record.trainer_logprobs.with(5, -15) });
  const faults = { 1: late(1), 4: outlier };
  const { findings } = check([
    ...healthy((record, each) => faults[each]?.(record)),
    ...real('fault-weights-3pct').slice(4),
    ...real('fault-shift-logits').slice(0, 1),
  ]);
  expect(Object.fromEntries(findings.map(({ trace, cause }) => [trace, cause]))).toEqual({
    'healthy-bf16-1': 'shifted',
    'healthy-bf16-4': 'outliers',
    'fault-shift-logits-0': 'other-tokens',
    ...Object.fromEntries([4, 5, 6, 7].map((each) => [`fault-weights-3pct-${each}`, 'stale-weights'])),
  });
  expect(findings.find(({ cause }) => cause === 'outliers')).toMatchObject({ offset: 5, tokens: 1 });
});

test('opposite temperature faults in one pool do not cancel', () => {
  expect(verdictsOf([...real('fault-before-temp'), ...real('fault-trainer-no-temp')])).toEqual([
    ['temperature', 'error', 8],
    ['temperature', 'error', 8],
  ]);
});

test.each([
  ['fault-weights-3pct', /^Shorten the lag/],
  ['fault-trainer-no-temp', /^Divide the trainer's logits/],
])("a rollout's finding gives the fix for its own cause: %s", (name, fix) => {
  const traces = real(name).map((record) => read(record).traces[0]);
  const run = new RunCheck(
    traces.map((trace) => checkTrace(trace, {})),
    {},
  );
  const { findings, mismatch } = reportOn(traces[0], undefined, { settings: {}, inRun: run.forRollout(traces[0].id) });
  expect(mismatch.fix).toMatch(fix);
  expect(findings.find(({ rule }) => rule === mismatch.rule).fix).toBe(mismatch.fix);
});

test('steps are pooled apart', () => {
  const { diagnoses } = check(real('fault-weights-3pct', (_record, each) => ({ step: each >> 2 })));
  expect(diagnoses.map(({ diagnosis }) => [diagnosis.step, diagnosis.rollouts])).toEqual([
    [0, 4],
    [1, 4],
  ]);
});

test('severity follows size, by the thresholds of the config', () => {
  const severityWith = (own) => verdictsOf(real('fault-weights-3pct'), { 'trainer-sampler-gap': own })[0][1];
  expect([{ kl: 0.2 }, {}, { errorKl: 0.02 }].map(severityWith)).toEqual(['info', 'warning', 'error']);
});

test("the trainer's infinite values are reported, and the rest is still judged", () => {
  const traces = real('fault-top-p').map((record) => read(record).traces[0]);
  traces[0].nodes.at(-1).values.trainerLogprobs.fill(-Infinity, 3, 6);
  const checked = traces.map((trace) => checkTrace(trace));
  expect(checked[0].findings).toMatchObject([
    { rule: 'logprob-invalid', offset: 3, tokens: 3, message: expect.stringMatching(/trainer's .* −Infinity/) },
  ]);
  expect(checkSteps(checked).diagnoses).toMatchObject([
    { diagnosis: { cause: 'truncation', figures: { tokens: 189 } } },
  ]);
});

test.each([
  [{}, 'noise'],
  [{ temperature: 0.7, drift: 0.4 }, 'stale-weights'],
  [{ topP: 0.9, drift: 0.15 }, 'truncation'],
])('among 200 short rollouts of %o, none is singled out by chance', (policy, cause) => {
  const next = random(3);
  const records = Array.from({ length: 200 }, (_, each) => {
    const { sampler, trainer, temperature, topP } = simulateTurn(next, 24, policy);
    return recordOf(`r${each}`, sampler, trainer, { temperature, top_p: topP });
  });
  expect(verdictsOf(records).filter(([own, severity]) => own !== cause && /warning|error/.test(severity))).toEqual([]);
  expect(verdictsOf(records).find(([own]) => own === cause)[2]).toBeGreaterThan(150);
});
