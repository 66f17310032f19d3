import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root, torchPython } from '../scripts/programs.js';
import { diagnoseStep } from '../src/core/checks/mismatch/describe';
import { limitsOf } from '../src/core/checks/mismatch/limits';
import { tallyOf } from '../src/core/checks/mismatch/tally';
import { samplerOf } from '../src/core/checks/mismatch/turns';
import { groupBy } from '../src/core/support/lists';
import { random } from '../src/testing/generate';
import { report } from './report';
import { sized } from './size';

const FOLDER = join(root, sized('.cache', 'src/testing/fixtures'), 'real-logprobs');
/**
 * Each is a seed and the longest reply. Thresholds are set on even seeds, whose prompts the odd ones do not share, so look
 * only at those while changing one: MISMATCH_SAMPLES=100x512.
 */
const SAMPLES = (process.env.MISMATCH_SAMPLES ?? sized('101x512,105x128', '103x24')).split(',');
const LENGTHS = [24, 64, 128, 512];
const POOL = 8;
const DRAWS = 6;
const limits = limitsOf();

const isCut = ({ top_p, top_k }) => Boolean(top_p || top_k);
const isTempered = (sampling) => sampling.temperature !== 1 && !isCut(sampling);
const moved = (values, by) => values.map((_value, i) => values[i - by] ?? 0);
const filled = (values, from) => values.map((value, i) => (i < from * values.length ? value : 0));

/**
 * Each gives the sampler's and the trainer's logprobs of a piece of a reply. `own` and `other` are their readings of it,
 * and `next` is the trainer's reading of another piece.
 */
const CASES = [
  { cause: 'healthy', sides: ({ own, other }) => [own.cut, other.cut] },
  { cause: 'healthy', sides: ({ own, other }) => [own.raw, other.raw] },
  { cause: 'shifted', sides: ({ own, other }) => [moved(own.cut, 1), other.cut] },
  { cause: 'shifted', sides: ({ own, other }) => [own.cut, moved(other.cut, 3)] },
  { cause: 'other-tokens', sides: ({ own, other }) => [own.cut, other.unshifted] },
  { cause: 'other-tokens', sides: ({ own, next }) => [own.cut, own.cut.map((_, i) => next.cut[i % next.cut.length])] },
  { cause: 'sign-flipped', sides: ({ own, other }) => [own.cut, other.cut.map((value) => -value)] },
  { cause: 'placeholder', sides: ({ own, other }) => [filled(own.cut, 0.5), other.cut] },
  { cause: 'placeholder', sides: ({ own, other }) => [own.cut, filled(other.cut, 0)] },
  ...[false, true].flatMap((unrecorded) => [
    { cause: 'temperature', unrecorded, when: isTempered, sides: ({ own, other }) => [own.raw, other.tempered] },
    { cause: 'temperature', unrecorded, when: isTempered, sides: ({ own, other }) => [own.tempered, other.raw] },
    { cause: 'truncation', unrecorded, when: isCut, sides: ({ own, other }) => [own.cut, other.tempered] },
  ]),
  { cause: 'outliers', sides: ({ own, other }) => [own.cut, other.cut.with(7, other.cut[7] - 9)] },
  { cause: 'stale-weights', trainers: ['moved'], sides: ({ own, other }) => [own.cut, other.cut] },
];

function readReplies() {
  const missing = SAMPLES.filter((name) => !existsSync(join(FOLDER, `${name}.json`)));
  if (missing.length) {
    if (!existsSync(torchPython))
      throw new Error('The scorecard needs PyTorch, which `node scripts/setup.js models` installs.');
    execFileSync(torchPython, [join(root, 'bench', 'real-logprobs.py'), FOLDER, ...missing], { stdio: 'inherit' });
  }
  return SAMPLES.flatMap((name) => JSON.parse(readFileSync(join(FOLDER, `${name}.json`), 'utf8')));
}

/** Replies are cut into pieces of a length. At the longest, those over the length before it are taken whole. */
const piecesOf = (replies, length) =>
  replies.flatMap((reply) =>
    Array.from(
      { length: length === LENGTHS.at(-1) ? Number(reply.ids.length > LENGTHS.at(-2)) : reply.ids.length / length },
      (_, each) => (side) =>
        Object.fromEntries(
          Object.entries(reply[side]).map(([name, values]) => [name, values.slice(each * length, (each + 1) * length)]),
        ),
    ),
  );

function rolloutOf([sampler, trainer], sampling, id) {
  const offsets = Int32Array.from(sampler.keys());
  const turn = {
    ...samplerOf({ sampling }),
    id: 0,
    offsets,
    sampler: Float64Array.from(sampler),
    trainer: Float64Array.from(trainer),
  };
  return { id, trained: sampler.length, mismatch: tallyOf([turn], {}, limits.trainerBelow) };
}

/** One outcome for each rollout of each pool. A faulty pool is tried whole, and with every other rollout healthy. */
function* outcomesOf(replies) {
  const next = random(1);
  for (const [key, own] of groupBy(replies, ({ sampling }) => JSON.stringify(sampling)))
    for (const length of LENGTHS) {
      const sampling = JSON.parse(key);
      const pieces = piecesOf(own, length);
      const draws = pieces.length > POOL ? DRAWS : Math.sign(pieces.length);
      for (let draw = 0; draw < draws; draw++) {
        const pool = pieces
          .map((piece) => [next(), piece])
          .sort(([a], [b]) => a - b)
          .slice(0, POOL)
          .map(([, piece]) => piece);
        for (const { cause, when, sides, unrecorded, trainers = ['fp32', 'bf16'] } of CASES)
          for (const trainer of when?.(sampling) === false ? [] : trainers)
            for (const isMixed of cause === 'healthy' ? [false] : [false, true]) {
              const isFaulty = (each) => !isMixed || each % 2 === 0;
              const rollouts = pool.map((piece, each) => {
                const readings = { own: piece('sampler'), other: piece(trainer), next: pool.at(each - 1)(trainer) };
                const healthy = [readings.own.cut, piece(trainer === 'fp32' ? 'fp32' : 'bf16').cut];
                return rolloutOf(isFaulty(each) ? sides(readings) : healthy, unrecorded ? {} : sampling, each);
              });
              for (const { diagnosis, members } of diagnoseStep(rollouts, limits))
                for (const { id } of members)
                  yield {
                    truth: isFaulty(id) ? cause : 'healthy',
                    diagnosis,
                    isMixed,
                    length,
                    sampling,
                    trainer,
                    unrecorded,
                  };
            }
      }
    }
}

const isNamed = ({ truth, diagnosis }) => diagnosis.cause === truth;
const isMissed = ({ diagnosis }) => diagnosis.cause === 'noise' || diagnosis.cause === 'unknown';
const isMisnamed = (outcome) => !isNamed(outcome) && !isMissed(outcome);
const isAlarm = ({ diagnosis }) => diagnosis.severity === 'warning' || diagnosis.severity === 'error';
const percent = (outcomes, test) => (100 * outcomes.filter(test).length) / outcomes.length;

export function mismatch() {
  const replies = readReplies();
  const all = [...outcomesOf(replies)];
  const faulty = all.filter(({ truth }) => truth !== 'healthy');
  console.log(`Mismatch scorecard: ${replies.flatMap(({ ids }) => ids).length} tokens of ${SAMPLES.join(', ')}`);
  const line = (label, ...cells) =>
    console.log(label.padEnd(24) + cells.map((cell) => `${cell}`.padStart(10)).join(''));
  line('', 'Rollouts', 'Named', 'Missed', 'Misnamed');
  for (const [label, own] of [
    ...groupBy(faulty, ({ truth }) => truth),
    ...groupBy(faulty, ({ length }) => `${length} tokens`),
    ...groupBy(faulty, ({ isMixed }) => (isMixed ? 'Half of the pool' : 'The whole pool')),
  ])
    line(label, own.length, ...[isNamed, isMissed, isMisnamed].map((test) => `${percent(own, test).toFixed(1)}%`));
  report('Faulty rollouts named', percent(faulty, isNamed), '%', { atLeast: 95 });
  report('Faulty rollouts misnamed', percent(faulty, isMisnamed), '%', { atMost: 1 });
  const healthy = all.filter(({ truth }) => truth === 'healthy');
  for (const [trainer, own] of groupBy(
    healthy.filter(({ isMixed }) => !isMixed),
    ({ trainer }) => trainer,
  ))
    report(`Warnings on ${own.length} rollouts of healthy ${trainer} pools`, percent(own, isAlarm), '%', { atMost: 0 });
  const beside = healthy.filter(({ isMixed }) => isMixed);
  report(`Warnings on ${beside.length} healthy rollouts beside faulty ones`, percent(beside, isAlarm), '%');
}
