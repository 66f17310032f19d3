import { expect, test } from 'vitest';
import { chunk, sse } from '../../testing/captures';
import { sendJson } from '../../testing/fake-upstream';
import { ASK, CHAT, proxied, recordedText, user } from '../../testing/proxy';

test('the HTML export of a recording holds no key, header, address or path', async () => {
  const refusal = (host) => `Team PLANTEDHEADER may not load /srv/PLANTED/weights on ${host} with sk-PLANTED0123456789`;
  const { server, upstream, dataDir, ask } = await proxied(
    {
      [CHAT]({ body, headers }, response) {
        const error = { message: refusal(headers.host) };
        response.setHeader('x-served-by', 'PLANTED-node');
        if (!body.stream) return sendJson(response, { error }, 403);
        return sse(chunk({ role: 'assistant', content: 'Hello' }, {}, { model: body.model }), { error });
      },
    },
    { apiKeyEnv: 'GPU_KEY' },
    { env: { GPU_KEY: 'PLANTEDKEY' } },
  );
  const image = { type: 'image_url', image_url: { url: 'https://PLANTED.example/a.png?signature=PLANTED' } };
  const body = { ...ASK, model: '/home/PLANTED/step-20', user: 'PLANTED', messages: [user([image])] };
  for (const stream of [false, true])
    await (await ask(CHAT, { ...body, stream }, { headers: { 'x-team': 'PLANTEDHEADER' } })).text();
  expect(recordedText(dataDir)).toMatch(/PLANTEDHEADER.*\/srv\/PLANTED/);

  const [run] = (await server.json('/api/runs')).filter(({ recording }) => recording);
  const response = await fetch(`${server.url}/api/runs/${run.id}/export?format=html`);
  const page = await response.text();
  expect(response.headers.get('content-type')).toContain('text/html');
  for (const secret of ['PLANTED', new URL(upstream.url).host, '127.0.0.1', dataDir, 'x-served-by'])
    expect(page.includes(secret), `${secret} in ${page.slice(page.indexOf(secret) - 80).slice(0, 200)}`).toBe(false);
  for (const kept of ['…/step-20', 'may not load', 'stream-unterminated']) expect(page.includes(kept), kept).toBe(true);
});
