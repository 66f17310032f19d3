import { describe, expect, test } from 'vitest';
import { responses } from '../../core/protocols/responses';
import { chatRequestOf, lostInChat } from '../../core/replay/recorded-call';
import { capture, faultsOf, modelCalls, receive } from '../../testing/captures';
import { responsesClient } from '../../testing/clients';
import { outline } from '../../testing/inspection';
import { CHAT, completion, DONE, proxied, RESPONSES, replying, user } from '../../testing/proxy';
import { EarlierCalls } from './earlier-calls';

const model = 'fake';
const said = (id, text) => ({ id, type: 'message', role: 'assistant', content: [{ type: 'output_text', text }] });

/** A server with a Responses route of its own, whose nth reply is `An`. */
function nativeServer() {
  let n = 0;
  return proxied({
    [RESPONSES]: () => ({ id: `r${++n}`, object: 'response', status: 'completed', output: [said(`m${n}`, `A${n}`)] }),
  });
}

/** A server with only Chat. `sent` are the requests that it got. */
async function chatServer(reply = () => completion({ content: 'A' }), settings = {}) {
  const sent = [];
  const route = (request) => {
    sent.push(request.body);
    return reply(request);
  };
  const proxy = await proxied({ [CHAT]: route }, settings);
  return { ...proxy, sent, client: responsesClient(proxy.base) };
}

describe('native', () => {
  test('calls that name no session join by previous_response_id, and show their whole context', async () => {
    const { server, trace } = await nativeServer();
    const ask = async (body) => {
      const answer = await server.post(`/proxy/gpu${RESPONSES}`, body);
      await answer.text();
      return answer.headers.get('x-tokenloupe-trace');
    };
    const id = await ask({ input: 'Q1' });
    expect(await ask({ input: 'Q2', previous_response_id: 'r1' })).toBe(id);
    expect(await ask({ input: 'Q3', previous_response_id: 'r2' })).toBe(id);
    expect(await ask({ input: [user('Q1'), { type: 'item_reference', id: 'm1' }, user('Q4')] })).toBe(id);
    const recorded = await trace(id);
    expect(outline(recorded)).toEqual([1, 2, 3, 4].flatMap((n) => [`user Q${n}`, `assistant* A${n}`]));
    expect([recorded.nodes.map(({ parent }) => parent), recorded.problems]).toEqual([[null, 0, 1, 2, 3, 4, 1, 6], []]);
    expect(recorded.calls[2].exchange.request).toEqual({ input: 'Q3', previous_response_id: 'r2' });
    expect(chatRequestOf(recorded, 5).messages.map(({ content }) => content)).toEqual(['Q1', 'A1', 'Q2', 'A2', 'Q3']);
  });

  test('a response that was never seen is named once, and a replay knows that it lacks it', async () => {
    const { base, trace } = await nativeServer();
    await responsesClient(base).create({ input: 'Q1', previous_response_id: 'elsewhere' });
    await responsesClient(base).create({ input: 'Q2', previous_response_id: 'r1' });
    const recorded = await trace();
    expect(outline(recorded)).toHaveLength(4);
    expect(recorded.problems).toEqual([
      { path: 'previous_response_id', message: expect.stringContaining('"elsewhere" was not seen'), isLink: true },
    ]);
    expect(lostInChat(recorded, 3)).toEqual(['the earlier turns in previous_response_id']);
  });

  test("a server's 404 for an earlier response is not taken for a missing route", async () => {
    const { ask } = await proxied({
      [RESPONSES]: (_request, response) => void response.writeHead(404).end('{"error":"No response r9"}'),
    });
    const answer = await ask(RESPONSES, { input: 'Q', previous_response_id: 'r9' });
    expect([answer.status, await answer.text()]).toEqual([404, '{"error":"No response r9"}']);
  });

  test("the official client's stream assembles to what is recorded", async () => {
    const { ask } = await chatServer(
      () => replying({ reasoning_content: 'Hm' }, { content: 'H' }, { content: 'i' }) + DONE,
    );
    const stream = await (await ask(RESPONSES, { input: 'Q', stream: true })).text();
    const { base, trace } = await proxied({ [RESPONSES]: () => stream });
    const final = await responsesClient(base).stream({ model, input: 'Q' }).finalResponse();
    const { exchange } = (await trace()).calls[0];
    expect([exchange.proxy.bridged, exchange.faults, final.output_text]).toEqual([false, [], 'Hi']);
    expect(final).toMatchObject(exchange.assembled);
  });
});

describe('bridged', () => {
  test('every whole Chat stream that was captured reaches the official client as it is recorded, without a fault', async () => {
    let playing;
    const { ask, client } = await chatServer(() => playing.body.toString());
    const streams = modelCalls().filter(
      (call) =>
        call.protocol === 'chat' &&
        call.request?.stream &&
        !call.request.n &&
        receive(call).exchange.outcome === 'complete',
    );
    expect(streams.length).toBeGreaterThan(20);
    for (playing of streams) {
      const bridged = receive({
        protocol: 'responses',
        body: await (await ask(RESPONSES, { input: 'Q', stream: true })).text(),
      });
      const ofChat = faultsOf(receive(playing));
      const faults = faultsOf(bridged).filter((fault) => fault !== 'usage-missing' && !ofChat.includes(fault));
      expect([playing.name, faults]).toEqual([playing.name, []]);
      const { message } = bridged.reducer.choices()[0];
      const final = await client.stream({ model, input: 'Q' }).finalResponse();
      const calls = final.output.filter(({ type }) => type === 'function_call').map((call) => call.arguments);
      expect([final.output_text, calls]).toEqual([
        message.content,
        (receive(playing).reducer.choices()[0].message.toolCalls ?? []).map((call) => call.arguments),
      ]);
    }
  });

  test('earlier turns are written out for the upstream, without their instructions', async () => {
    const { client, sent, trace } = await chatServer();
    const first = await client.create({ model, instructions: 'S', input: 'Q1' });
    await client.create({ model, previous_response_id: first.id, input: 'Q2', max_output_tokens: 9 });
    await client.create({ model, input: [user('Q1'), { id: first.output[0].id }, user('Q2')] });
    const messages = [user('Q1'), { role: 'assistant', content: 'A' }, user('Q2')];
    expect(sent.slice(1)).toEqual([
      { model, messages, max_tokens: 9 },
      { model, messages },
    ]);
    expect((await trace()).calls[0].exchange.proxy).toMatchObject({ bridged: true, bridgedFrom: 'responses' });
  });

  test('what is not kept, or cannot be carried, is refused before the upstream is asked', async () => {
    const { client, sent } = await chatServer(undefined, { responses: 'bridge' });
    const { id } = await client.create({ model, input: 'Q', store: false });
    const refused = (fields) => expect(client.create({ model, input: 'Q', ...fields })).rejects;
    await refused({ previous_response_id: id }).toThrow(`400 Previous response with id '${id}' not found`);
    await refused({ input: [{ type: 'item_reference', id: 'x' }] }).toThrow("400 Item with id 'x' not found");
    await refused({ tools: [{ type: 'web_search' }] }).toThrow('cannot carry the built-in tool web_search');
    await refused({ conversation: 'conv_1' }).toThrow('cannot carry the earlier turns in conversation');
    expect(sent).toHaveLength(1);
  });

  test('custom and namespaced tools are functions upstream, and come back as they were declared', async () => {
    const call = (id, name, text) => ({ id, type: 'function', function: { name, arguments: text } });
    const tool_calls = [call('a', 'patch', '{"input":"*** x"}'), call('b', 'fs__read', '{}')];
    const { client, sent } = await chatServer(() => completion({ tool_calls }));
    const tools = [
      { type: 'custom', name: 'patch' },
      { type: 'namespace', name: 'fs', tools: [{ type: 'function', name: 'read' }] },
    ];
    const { id, output } = await client.create({ model, tools, input: 'Q' });
    expect(output).toMatchObject([
      { type: 'custom_tool_call', call_id: 'a', name: 'patch', input: '*** x' },
      { type: 'function_call', call_id: 'b', name: 'read', namespace: 'fs' },
    ]);
    await client.create({ model, tools, previous_response_id: id, input: [] });
    expect(sent[1].messages[1].tool_calls).toEqual(tool_calls);
  });

  test('logprobs that were asked for are those of the text', async () => {
    const entry = (token, logprob) => ({ token, logprob, top_logprobs: [] });
    const content = [entry('Hi', -3), entry('</think>', -2), entry('Hi', -1), entry('<|im_end|>', 0)];
    const { client } = await chatServer(() =>
      completion({ reasoning_content: 'Hi', content: 'Hi' }, { logprobs: { content } }),
    );
    const { output } = await client.create({ model, input: 'Q', include: ['message.output_text.logprobs'] });
    expect(output[1].content[0].logprobs).toMatchObject([{ token: 'Hi', logprob: -1 }]);
  });

  test('a stream that the upstream cuts makes the client throw', async () => {
    const { client } = await chatServer(() =>
      capture('vllm/chat-stream-tool').body.toString().split('\n\n').slice(0, 5).join('\n\n'),
    );
    await expect(client.stream({ model, input: 'Q' }).finalResponse()).rejects.toThrow('incomplete');
  });

  test.each([
    [{}, false],
    [{ messages: 'bridge' }, false],
    [{ responses: 'bridge' }, true],
    [{ capture: 'tokens' }, true],
    [{ capture: 'tokens', responses: 'native' }, false],
  ])('with %j, an upstream that has both routes is bridged: %s', async (settings, bridged) => {
    const routes = {
      [CHAT]: () => completion({ content: 'A' }),
      [RESPONSES]: () => ({ status: 'completed', output: [said('m', 'A')] }),
    };
    const { base, trace } = await proxied(routes, settings);
    await responsesClient(base).create({ input: 'Q' });
    expect((await trace()).calls.map(({ exchange }) => exchange.proxy.bridged)).toEqual([bridged]);
  });
});

test("token capture leaves a call with a built-in tool to the upstream's own route, and says so", async () => {
  const routes = { [RESPONSES]: () => ({ status: 'completed', output: [said('m', 'A')] }) };
  const { base, trace } = await proxied(routes, { capture: 'tokens' });
  await responsesClient(base).create({ input: 'Q', tools: [{ type: 'web_search' }] });
  expect((await trace()).calls[0].exchange.proxy).toMatchObject({
    bridged: false,
    notes: ['No tokens were captured, since Chat cannot carry the built-in tool web_search.'],
  });
});

test('the least recently used responses are forgotten when there is no room', () => {
  const earlier = new EarlierCalls(3000);
  const upstream = { name: 'gpu' };
  const traceAfter = (id) =>
    earlier.resolve(upstream, { protocol: responses, json: { previous_response_id: id } }).traceId;
  for (const id of ['a', 'b', 'c'])
    earlier.keep(
      upstream,
      { protocol: responses, json: { input: 'x'.repeat(1000) } },
      { id, output: [] },
      `trace ${id}`,
    );
  expect(['a', 'b', 'c'].map(traceAfter)).toEqual([undefined, 'trace b', 'trace c']);
});

test('a Chat request converts to Responses and back unchanged', () => {
  const { stream_options: _options, return_token_ids: _ids, ...request } = capture('vllm/chat-stream-tool').request;
  const tool_calls = [{ id: 'a', type: 'function', function: { name: 'f', arguments: '{}' } }];
  request.messages = [
    { role: 'system', content: 'S' },
    user([
      { type: 'text', text: 'Q' },
      { type: 'image_url', image_url: { url: 'data:,' } },
    ]),
    { role: 'assistant', content: 'A', reasoning_content: 'Hm', tool_calls },
    { role: 'tool', tool_call_id: 'a', content: '2' },
  ];
  const converted = responses.fromChat(request);
  expect([converted.lost, responses.toChat(converted.body)]).toEqual([[], { body: request, lost: [] }]);
});
