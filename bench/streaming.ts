import { setTimeout as sleep } from 'node:timers/promises';
import { chunk, sse } from '../src/testing/captures';
import { fakeUpstream, startStream } from '../src/testing/fake-upstream';
import { qwen3 } from '../src/testing/fixtures';
import { makeNode } from '../src/testing/generate';
import { launchApp } from '../src/testing/processes';
import { withPage } from './browser';
import { report } from './report';
import { sized } from './size';

const TOKENS = sized(32_000, 1000);
const PER_SECOND = 2000;
const ALTERNATIVES = 20;

function makeFrames() {
  const { token_ids: ids, logprobs } = makeNode(undefined, 'assistant', TOKENS + 30);
  const entry = (id, logprob) => ({
    token: Buffer.from(qwen3().bytesOf(id)).toString(),
    bytes: [...qwen3().bytesOf(id)],
    logprob,
  });
  return ids.slice(3, 3 + TOKENS).map((id, i) => {
    const top_logprobs = ids.slice(3 + i, 3 + i + ALTERNATIVES).map((other, rank) => entry(other, logprobs[i] - rank));
    const own = entry(id, logprobs[i]);
    return Buffer.from(
      sse(chunk({ content: own.token }, { token_ids: [id], logprobs: { content: [{ ...own, top_logprobs }] } })),
    );
  });
}

export async function streaming() {
  const frames = makeFrames();
  await withPage(async (page, busyTime) => {
    const mark = () =>
      Promise.all([busyTime(), page.evaluate(() => ({ frames: globalThis.framesDrawn, at: performance.now() }))]).then(
        ([busy, rest]) => ({ busy, ...rest }),
      );
    const marks = {};
    const upstream = await fakeUpstream(
      {
        '/v1/chat/completions': async (_request, response) => {
          startStream(response).write(sse(chunk({ role: 'assistant' }, {}, { prompt_token_ids: [151644] })));
          await sleep(1500);
          const start = performance.now();
          for (let sent = 0; sent < TOKENS; sent += 10) {
            if (sent % 1000 === 0) marks[sent] = mark();
            response.write(Buffer.concat(frames.slice(sent, sent + 10)));
            await sleep(Math.max(0, start + ((sent + 10) * 1000) / PER_SECOND - performance.now()));
          }
          await page.waitForFunction((total) => document.querySelector(`[data-position="${total}"]`), TOKENS, {
            polling: 20,
          });
          marks[TOKENS] = await mark();
          response.end(sse(chunk({}, { finish_reason: 'length' }), '[DONE]'));
        },
      },
      'vllm',
    );
    const app = await launchApp(['--upstream', upstream.url]);
    try {
      await page.goto(`${app.url}/playground`);
      await page.getByText('vLLM at').waitFor();
      await page.evaluate(() => {
        globalThis.framesDrawn = 0;
        const count = () => ++globalThis.framesDrawn && requestAnimationFrame(count);
        count();
      });
      await page.getByRole('button', { name: 'Send', exact: true }).click();
      await sleep(1000 + (1000 * TOKENS) / PER_SECOND + 2000);
      await page.getByRole('button', { name: 'Continue' }).waitFor();
      const [start, early, late, end] = await Promise.all([0, 1000, TOKENS - 1000, TOKENS].map((sent) => marks[sent]));
      const drawn = end.frames - start.frames;
      report('Streaming 32k tokens, 20 alternatives each: tokens a second', (1000 * TOKENS) / (end.at - start.at), '');
      report('Streaming: mean work per frame', (end.busy - start.busy) / drawn, ' ms', { atMost: 16 });
      report('Streaming: mean time between frames (16.7 is 60 Hz)', (end.at - start.at) / drawn, ' ms');
      report(
        'Streaming: work for the last 1,000 tokens against the first',
        (end.busy - late.busy) / (early.busy - start.busy),
        '×',
        { atMost: 2 },
      );
    } finally {
      await Promise.all([app.stop(), upstream.stop()]);
    }
  });
}
