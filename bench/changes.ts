import { closeSync, openSync, writeSync } from 'node:fs';
import { qwen3 } from '../src/testing/fixtures';
import { makeNode, random } from '../src/testing/generate';
import { tempFolder } from '../src/testing/processes';
import { timeCli } from './baselines';
import { report } from './report';
import { elapsed, peakMegabytes, serve, until } from './runs';
import { sized } from './size';

const ROLLOUTS = Number(process.env.CHANGES_ROLLOUTS ?? sized(100_000, 1200));
const [TOKENS, GROUP, STEPS, TASKS, ONSET] = [sized(500, 50), 8, sized(200, 20), sized(2000, 10), sized(120, 12)];
const PIECE = 5;
/** " Wait" */
const PLANTED = 13824;

/** Each reply is pieces of real text in a random order, one in ten a token from anywhere. One word rises from 2% to 20%. */
function writeRun() {
  const path = `${tempFolder()}/rollouts.jsonl`;
  const file = openSync(path, 'w');
  const next = random(3);
  const pick = (items) => items[Math.floor(next() * items.length)];
  const pieceOf = (ids) => ({ ids, text: Buffer.from(qwen3().decode(ids)).toString() });
  const pieces = Array.from({ length: sized(20_000, 500) }, () =>
    pieceOf(
      makeNode(undefined, 'assistant', 20, next)
        .token_ids.slice(3, 3 + PIECE)
        .map((id) => (next() < 0.1 ? 300 + Math.floor(next() * 50_000) : id)),
    ),
  ).filter(({ ids, text }) => ids.every((id) => id < 151_000) && !/wait|\ufffd/i.test(text));
  const planted = pieceOf([PLANTED, 220]);
  const logprobs = Array.from({ length: 64 }, () =>
    Array.from({ length: TOKENS }, () => -Math.ceil(next() * 3000) / 1000),
  );
  for (let each = 0, task = 0; each < ROLLOUTS; each++) {
    const step = Math.floor(((each - (each % GROUP)) * STEPS) / ROLLOUTS);
    if (each % GROUP === 0) task = Math.floor(next() * TASKS);
    const prompt = pieces[task];
    const has = next() < (step >= ONSET ? 0.2 : 0.02);
    const reply = Array.from({ length: TOKENS / PIECE }, (_, place) =>
      has && place === TOKENS / PIECE / 2 ? planted : pick(pieces),
    );
    const ids = reply.flatMap((piece) => piece.ids);
    const record = {
      step,
      task: `task ${task}`,
      group: `group ${Math.floor(each / GROUP)}`,
      messages: [
        { role: 'user', content: prompt.text },
        { role: 'assistant', content: reply.map(({ text }) => text).join('') },
      ],
      token_ids: [...prompt.ids, ...ids],
      mask: [...prompt.ids.map(() => 0), ...ids.map(() => 1)],
      logprobs: pick(logprobs).slice(0, ids.length),
      reward: Number(next() < 0.5) + Number(has),
    };
    writeSync(file, `${JSON.stringify(record)}\n`);
  }
  closeSync(file);
  return path;
}

export async function changes() {
  const path = writeRun();
  const name = (text) => `Changes in ${ROLLOUTS} rollouts: ${text}`;
  const check = timeCli(['check', path, '--fail-on', 'never']);
  report(name('the command, over check'), timeCli(['changes', path]) / check, '×', { atMost: 3 });

  await serve(path, async ({ app, ask, sinceLaunch }) => {
    await until(async () => (await ask()).indexed, 100);
    const start = sinceLaunch();
    let answer;
    let first;
    let slowest = 0;
    const probing = until(async () => {
      slowest = Math.max(slowest, await elapsed(() => fetch(`${app.url}/api/health`)));
      return answer?.progress === 1;
    }, 50);
    await until(async () => {
      answer = await ask('/changes');
      if (answer.changes.rows.length) first ??= sinceLaunch() - start;
      return answer.progress === 1;
    }, 0);
    await probing;
    const [phrase] = answer.changes.rows.filter(({ kind }) => kind === 'phrase');
    if (phrase?.feature !== 'wait') throw new Error(`The planted word is not first: ${phrase?.feature}.`);
    report(name('steps from the planted onset'), Math.abs(phrase.onset - ONSET), '');
    report(name('share that was read'), (100 * answer.read) / ROLLOUTS, '%');
    report(name('first results, once indexed'), first / 1000, ' s');
    report(name('whole answer, once indexed'), (sinceLaunch() - start) / 1000, ' s');
    report(name('slowest answer while serving'), slowest, ' ms');
    report(name('peak memory of the server'), peakMegabytes(app), ' MB', { atMost: 600 });
  });
}
