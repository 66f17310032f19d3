import { afterAll, beforeAll, expect, test } from 'vitest';
import { capture } from '../../testing/captures';
import { launchApp, launchLlama } from '../../testing/processes';
import { eventsIn, fetchTrace, user } from '../../testing/proxy';

let llama;
let proxy;
beforeAll(async () => {
  llama = await launchLlama();
  proxy = await launchApp(['--upstream', `llama=${llama.url}`, '--capture', 'tokens']);
}, 120_000);
afterAll(() => Promise.all([llama?.stop(), proxy?.stop()]));

async function post(path, body) {
  const response = await fetch(`${proxy.url}/proxy/llama${path}`, { method: 'POST', body: JSON.stringify(body) });
  const text = await response.text();
  const trace = await fetchTrace(proxy.url, response.headers.get('x-tokenloupe-trace'));
  return { frames: body.stream ? eventsIn(text) : [JSON.parse(text)], trace };
}

const idsOf = (frame) => frame.tokens ?? frame.choices[0]?.logprobs?.content.map(({ id }) => id) ?? [];
const { prompt: opening } = capture('llama/completions-token-ids').request;

test.each(
  [
    ['/completion', { return_tokens: true, n_probs: 1, stream: false }],
    ['/completion', { return_tokens: true, n_probs: 1, stream: true }],
    ['/v1/completions', { logprobs: 1, stream: false }],
    ['/v1/completions', { logprobs: 1, stream: true }],
  ].map((row, position) => [...row, position]),
)('two calls to %s with %j are one branch of the ids sent and received', async (path, fields, position) => {
  // Each case begins with an id of its own, so that it has its own trace.
  const prompt = [100 + position, ...opening];
  const ask = (ids) => post(path, { ...fields, prompt: ids, temperature: 0, max_tokens: 3 });
  const first = (await ask(prompt)).frames.flatMap(idsOf);
  const { frames, trace } = await ask([...prompt, ...first, 198]);
  expect(first.length).toBeGreaterThan(0);
  expect(trace.nodes.map(({ parent, tokenIds }) => [parent, [...tokenIds]])).toEqual([
    [null, prompt],
    [0, first],
    [1, [198]],
    [2, frames.flatMap(idsOf)],
  ]);
});

test('--capture tokens gets the ids of a Chat call that asks for none', async () => {
  const { trace } = await post('/v1/chat/completions', { messages: [user('Say hello.')], max_tokens: 3 });
  expect(trace.nodes.map(({ tokenIds }) => tokenIds.length > 0)).toEqual([true, true]);
});
