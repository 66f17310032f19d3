// Run as its own process. Streams `events` frames at `rate` a second, each stamped with the machine's monotonic clock.
import { text } from 'node:stream/consumers';
import { chunk, sse } from '../src/testing/captures';
import { listen, startStream } from '../src/testing/fake-upstream';

export const now = () => Number(process.hrtime.bigint() / 1000n) / 1000;

const entry = (token) => ({ token, logprob: -0.3644297122955322, bytes: [...Buffer.from(token)] });
const logprobs = { content: [{ ...entry(' word'), top_logprobs: [entry(' word'), entry(' other')] }] };
const [HEAD, TAIL] = sse(chunk({ content: ' word' }, { logprobs, token_ids: [3409] }, { sent: 'STAMP' })).split(
  '"STAMP"',
);
const OPENING = sse(chunk({ role: 'assistant' }));
const ENDING = sse(chunk({}, { finish_reason: 'stop' }), '[DONE]');

if (process.send) {
  const { url } = await listen(async (request, response) => {
    const { events, rate, reportsClose } = JSON.parse(await text(request));
    if (reportsClose) response.on('close', () => process.send({ closedAt: now() }));
    startStream(response).write(OPENING);
    let sent = 0;
    const step = () => {
      if (response.destroyed) return;
      const hasRoom = response.write(`${HEAD}${now()}${TAIL}`);
      if (++sent === events) response.end(ENDING);
      else if (rate) setTimeout(step, 1000 / rate);
      else if (hasRoom) step();
      else response.once('drain', step);
    };
    setTimeout(step, rate ? (Math.random() * 1000) / rate : 0);
  });
  process.send({ url });
}
