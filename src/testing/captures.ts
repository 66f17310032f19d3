import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { callerProtocol } from '../core/protocols';
import { ExchangeReader } from '../core/protocols/exchange';
import { commitExchange, turnsOf } from '../core/protocols/turns';
import { emptyTrace } from '../core/trace/trace';
import { projectPath } from './fixtures';

export const CAPTURES = projectPath('src/testing/fixtures/captures');
const FOLDERS = {
  llama: 'llama.cpp-b9222',
  vllm: 'vllm-0.10.2',
  'vllm-0.32': 'vllm-0.32.0',
  smg: 'smg-1.13.0',
  sglang: 'sglang-0.5.23',
  'sglang-0.5.12': 'sglang-0.5.12',
};

/** A real exchange, by a name such as `vllm/chat-stream-tool`. */
export function capture(name) {
  const [server, file] = name.split('/');
  const base = `${CAPTURES}/${FOLDERS[server]}/${file}`;
  const meta = JSON.parse(readFileSync(`${base}.meta.json`, 'utf8'));
  const path = ['sse', 'json', 'txt'].map((extension) => `${base}.response.${extension}`).find(existsSync);
  return {
    name,
    path,
    route: meta.path,
    protocol: callerProtocol(meta.path).id,
    request: existsSync(`${base}.request.json`) ? JSON.parse(readFileSync(`${base}.request.json`, 'utf8')) : undefined,
    status: meta.status,
    headers: meta.responseHeaders,
    body: readFileSync(path),
  };
}

/** A route of a fake upstream that answers as the real server did. */
export const asCaptured = (name) => (_request, response) => {
  const { status, headers, body } = capture(name);
  response.writeHead(status, headers.filter(([header]) => /^(content-type|server)$/i.test(header)).flat()).end(body);
};

export const modelCalls = () =>
  Object.entries(FOLDERS)
    .flatMap(([server, folder]) =>
      readdirSync(`${CAPTURES}/${folder}`)
        .filter((file) => file.endsWith('.meta.json'))
        .map((file) => capture(`${server}/${file.replace('.meta.json', '')}`)),
    )
    .filter(({ route }) => route === '/v1/messages' || route.endsWith('/chat/completions'));

/** Runs a response through the reader, cut at the given byte offsets. */
export function receive({ protocol = 'chat', request = {}, status = 200, body, cuts = [], end = 'closed' }) {
  const bytes = Buffer.from(typeof body === 'string' || body instanceof Uint8Array ? body : JSON.stringify(body));
  const reader = new ExchangeReader({ protocol, request });
  reader.head(status, []);
  const edges = [0, ...cuts, bytes.length];
  for (let i = 1; i < edges.length; i++) reader.push(bytes.subarray(edges[i - 1], edges[i]));
  reader.end(end);
  return reader;
}

export const faultsOf = (reader) => reader.exchange.faults.map((fault) => fault.rule);

export function commitResponse(trace, response) {
  const reader = receive(response);
  return {
    ...commitExchange(trace ?? emptyTrace('trace'), reader.exchange, turnsOf(reader)),
    exchange: reader.exchange,
  };
}

export const sse = (...frames) =>
  frames.map((frame) => `data: ${typeof frame === 'string' ? frame : JSON.stringify(frame)}\n\n`).join('');

export const namedSse = (...events) =>
  events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');

export const chunk = (delta, choice = {}, top = {}) => ({
  id: 'chatcmpl-1',
  object: 'chat.completion.chunk',
  model: 'fake',
  choices: [{ index: 0, delta, finish_reason: null, ...choice }],
  ...top,
});
