import { readdirSync, readFileSync } from 'node:fs';
import { loadTrace } from '../core/runs/load-trace';
import { chunk, sse } from './captures';
import { tempFolder } from './processes';
import { testServer, testUpstream } from './servers';

export const CHAT = '/v1/chat/completions';
export const MESSAGES = '/v1/messages';
export const RESPONSES = '/v1/responses';

export const user = (content) => ({ role: 'user', content });
export const assistant = (content) => ({ role: 'assistant', content });
export const ASK = { model: 'fake', max_tokens: 50, messages: [user('Hi')] };

export const USAGE = {
  id: 'chatcmpl-1',
  choices: [],
  usage: { prompt_tokens: 7, completion_tokens: 3, prompt_tokens_details: { cached_tokens: 2 } },
};
export const finishing = (finish_reason = 'stop', more = {}) => chunk({}, { finish_reason, ...more });

/** A Chat stream up to, but without, its terminator. */
export const replying = (...deltas) =>
  sse(chunk({ role: 'assistant' }), ...deltas.map((delta) => chunk(delta)), finishing(), USAGE);
export const DONE = sse('[DONE]');

export const completion = (message, choice = {}, top = {}) => ({
  id: 'chatcmpl-1',
  object: 'chat.completion',
  model: 'fake',
  choices: [{ index: 0, message: { role: 'assistant', ...message }, finish_reason: 'stop', ...choice }],
  usage: USAGE.usage,
  ...top,
});

export async function fetchTrace(url, traceId) {
  const [run] = (await (await fetch(`${url}/api/runs`)).json()).filter(({ recording }) => recording);
  const response = await fetch(`${url}/api/runs/${run.id}/record?${new URLSearchParams({ trace: traceId })}`);
  return loadTrace({ bytes: new Uint8Array(await response.arrayBuffer()), file: '', line: 1, slot: 0 }, traceId);
}

export const recordedText = (dataDir) =>
  readdirSync(`${dataDir}/recordings`)
    .map((file) => readFileSync(`${dataDir}/recordings/${file}`, 'utf8'))
    .join('');

/** The proxy in front of one upstream, `gpu`: a fake with `routes`, or the server at a URL. */
export async function proxied(routes, settings = {}, { ownedBy, ...options } = {}) {
  const upstream = typeof routes === 'string' ? { url: routes } : await testUpstream(routes, ownedBy);
  const dataDir = tempFolder();
  const server = await testServer({ ...options, dataDir, upstreams: { gpu: { url: upstream.url, ...settings } } });
  return {
    upstream,
    server,
    dataDir,
    base: `${server.url}/proxy/gpu/s/test`,
    ask: (path, body, init) => server.post(`/proxy/gpu/s/test${path}`, body, init),
    trace: (id = 'test') => fetchTrace(server.url, id),
    metrics: async () => (await fetch(`${server.url}/metrics`)).text(),
  };
}

/** Reads a response bit by bit. `until` resolves, with all that has come, once `wanted` has. */
export function reading(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let text = '';
  return {
    soFar: () => text,
    async until(wanted) {
      while (wanted === undefined || !text.includes(wanted)) {
        const { done, value } = await reader.read();
        if (done) break;
        text += value;
      }
      return text;
    },
  };
}

export const eventsIn = (text) => [...text.matchAll(/^data: (\{.*)$/gm)].map(([, json]) => JSON.parse(json));
