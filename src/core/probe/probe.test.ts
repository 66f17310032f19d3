import { describe, expect, test } from 'vitest';
import { missedFields, ORDERS, simulatedSampler } from '../../testing/simulated-sampler';
import { probeBudget, probeSampling } from '.';
import { estimate } from './estimate';

const DEFAULTS = { temperature: 0.7, top_k: 8, top_p: 0.8, min_p: 0.1 };
const OFF = { temperature: 1, top_k: 0, top_p: 1, min_p: 0 };
const KINDS = ['raw', 'scaled', 'processed'];

/** Also checks what must hold of every probe: the budget, the count, and a result that survives JSON. */
async function probe(server, { engine = 'generic', protocol = 'chat', wrap = (send) => send, options = {} } = {}) {
  const simulated = simulatedSampler({ defaults: DEFAULTS, protocol, ...server });
  const send = wrap(simulated.send);
  const bodies = [];
  const counted = (body) => {
    bodies.push(body);
    return send(body);
  };
  const result = await probeSampling({ engine, protocol, base: { model: 'm' }, send: counted }, options);
  const budget = probeBudget(engine, protocol);
  expect(result.spent.requests).toBe(bodies.length);
  expect(bodies.length).toBeLessThanOrEqual(budget.requests);
  const asked = bodies.reduce((total, body) => total + (body.max_tokens ?? body.max_completion_tokens), 0);
  expect(asked).toBeLessThanOrEqual(budget.tokens);
  expect(JSON.parse(JSON.stringify(result))).toStrictEqual(result);
  return { ...result, bodies };
}

const ends = ({ low, high }) => [low, high].map((end) => end !== undefined);
const [BOTH, LOW_ONLY, HIGH_ONLY, NEITHER] = [
  [true, true],
  [true, false],
  [false, true],
  [false, false],
];
const allEnds = ({ fields }) => Object.values(fields).map(ends);
const failure = (status, message) => ({ status, json: { error: { message } } });

describe.each(KINDS)('with %s logprobs', (logprobs) => {
  test('brackets every field, despite default penalties and a certain opening', async () => {
    const defaults = { ...DEFAULTS, repetition_penalty: 1.3, presence_penalty: 1.5 };
    const result = await probe({ logprobs, defaults, opening: 3, order: ORDERS.llama });
    expect(result).toMatchObject({ logprobs, greedy: false });
    expect(allEnds(result)).toEqual([BOTH, BOTH, BOTH, BOTH]);
    expect(missedFields(result, DEFAULTS)).toEqual([]);
  });

  test('gives only bounds for filters that are off', async () => {
    const result = await probe({ logprobs, defaults: OFF });
    expect(allEnds(result)).toEqual([BOTH, LOW_ONLY, LOW_ONLY, HIGH_ONLY]);
    expect(result.fields.top_k).toEqual({ low: 20, method: expect.stringContaining('off') });
    expect(missedFields(result, OFF)).toEqual([]);
  });

  test('does not take a greedy default for temperature 1, and still finds the filters', async () => {
    const defaults = { ...DEFAULTS, temperature: 0 };
    const result = await probe({ logprobs, defaults });
    expect(result.greedy).toBe(true);
    expect(result.fields.temperature.high).toBeLessThanOrEqual(0.2);
    expect(result.fields.temperature.value).toBeUndefined();
    expect(allEnds(result)).toEqual([BOTH, BOTH, BOTH, BOTH]);
    expect(missedFields(result, defaults)).toEqual([]);
  });

  test.each([
    ['ignores top_k', { ignores: ['top_k'] }],
    ['ignores min_p', { ignores: ['min_p'] }],
    ['ignores top_p', { ignores: ['top_p'] }],
    ['refuses top_k and min_p', { refuses: ['top_k', 'min_p'] }],
    ['takes 0 for unset', { zeroIsUnset: ['top_k', 'min_p'] }],
  ])('blames no cut on the wrong filter when the server %s', async (_name, quirk) => {
    const stuck = Object.values(quirk)[0];
    const defaults = {
      ...OFF,
      temperature: 0.7,
      ...Object.fromEntries(stuck.map((field) => [field, DEFAULTS[field]])),
    };
    const result = await probe({ logprobs, defaults, ...quirk });
    expect(missedFields(result, defaults, Object.keys(defaults))).toEqual([]);
    expect(result.fields.top_p.high).toBeUndefined();
    expect(result.fields.min_p.low).toBeUndefined();
    expect(ends(result.fields.temperature)).toEqual(logprobs === 'raw' && stuck[0] === 'top_p' ? NEITHER : BOTH);
  });

  test('reads gaps but no masses from logits', async () => {
    const result = await probe({ logprobs, logits: true });
    expect(allEnds(result)).toEqual([BOTH, BOTH, NEITHER, BOTH]);
    expect(missedFields(result, DEFAULTS, ['top_p'])).toEqual([]);
  });
});

test('widens its intervals for logits that are rounded and differ between requests', async () => {
  const result = await probe({ logprobs: 'processed', logitStep: 0.125, jitter: 0.05 });
  expect(allEnds(result)).toEqual([BOTH, BOTH, BOTH, BOTH]);
  expect(missedFields(result, DEFAULTS)).toEqual([]);
  expect(result.fields.temperature.value).toBeCloseTo(0.7, 2);
});

test('tells a top_k as long as the list from a longer one only by processed logprobs', async () => {
  const topK = async (logprobs, top_k) => (await probe({ logprobs, defaults: { top_k } })).fields.top_k;
  expect(await topK('processed', 20)).toMatchObject({ low: 20, high: 20, value: 20 });
  expect(ends(await topK('processed', 21))).toEqual(LOW_ONLY);
  expect(ends(await topK('raw', 20))).toEqual(LOW_ONLY);
});

test('makes do with a short list, and without a seed', async () => {
  const result = await probe({ logprobs: 'processed', mostAlternatives: 5, refuses: ['seed'] });
  expect(result.fields.top_k).toEqual({ low: 5, method: expect.any(String) });
  expect(result.fields.temperature.value).toBe(0.7);
  expect(missedFields(result, DEFAULTS)).toEqual([]);
});

test('spells fields as the engine does, and leaves out those that it drops', async () => {
  const last = async (engine) => (await probe({ logprobs: 'absent' }, { engine })).bodies.at(-1);
  expect(await last('sglang')).toMatchObject({ model: 'm', top_k: -1, repetition_penalty: 1 });
  expect(await last('llama.cpp')).toMatchObject({ top_k: 0, repeat_penalty: 1 });
  expect(await last('areal')).not.toHaveProperty('top_k');
});

test('falls back on raw logprobs when the switch to processed ones has no effect', async () => {
  const result = await probe({ sampledFirst: false }, { engine: 'llama.cpp' });
  expect(allEnds(result)).toEqual([BOTH, BOTH, BOTH, BOTH]);
  expect(missedFields(result, DEFAULTS)).toEqual([]);
});

test.each([
  ['ignores temperature', { logprobs: 'scaled', ignores: ['temperature'] }],
  ['keeps a penalty on', { defaults: { repetition_penalty: 1.3 }, ignores: ['repetition_penalty'] }],
  ['keeps top_k at 1', { defaults: { top_k: 1 }, ignores: ['top_k'] }],
  ['refuses temperature', { refuses: ['temperature'] }],
  ['lists no alternatives', { mostAlternatives: 0 }],
])('states no figure for a server that %s', async (_name, server) => {
  const result = await probe(server);
  expect(allEnds(result)).toEqual([NEITHER, NEITHER, NEITHER, NEITHER]);
  expect(result.logprobs).not.toBe('absent');
  expect(result.greedy).not.toBe(true);
});

describe.each([
  ['Messages', { refuses: ['min_p', 'logprobs', 'seed'] }, { protocol: 'messages' }],
  ['a server that sends no logprobs', { logprobs: 'absent' }, { engine: 'areal' }],
  ['a server that refuses logprobs', { refuses: ['logprobs'] }, {}],
])('on %s', (_name, server, target) => {
  test.each([0, 0.7])('says only whether temperature %s is greedy', async (temperature) => {
    const result = await probe({ ...server, defaults: { temperature } }, target);
    expect(result).toMatchObject({ logprobs: 'absent', greedy: temperature === 0 });
    expect(allEnds(result)).toEqual([NEITHER, NEITHER, NEITHER, NEITHER]);
  });

  test('does not call a model greedy for being certain', async () => {
    expect(await probe({ ...server, opening: 100 }, target)).not.toHaveProperty('greedy');
  });
});

test("quotes the server's reason for refusing the plainest request", async () => {
  const wrap = () => async () => failure(404, 'The model `m` does not exist.');
  await expect(probe({}, { wrap })).rejects.toThrow('HTTP 404: The model `m` does not exist.');
});

test('uses max_completion_tokens when the server asks for it', async () => {
  const wrap = (send) => async (body) => (body.max_tokens ? failure(400, "Use 'max_completion_tokens'.") : send(body));
  expect((await probe({ logprobs: 'processed' }, { wrap })).fields.top_k.value).toBe(8);
});

test('shortens its replies when long ones fail', async () => {
  const wrap = (send) => async (body) => (body.max_tokens > 16 ? failure(500, 'Failed to parse input') : send(body));
  const result = await probe({ logprobs: 'processed' }, { wrap });
  expect(allEnds(result)).toEqual([BOTH, BOTH, BOTH, BOTH]);
  expect(missedFields(result, DEFAULTS)).toEqual([]);
});

test.each([8, 12, 20, 30])('stays truthful and in budget when every request after %i fails', async (served) => {
  let sent = 0;
  const wrap = (send) => async (body) => (++sent > served ? failure(429, 'Slow down') : send(body));
  const result = await probe({}, { wrap });
  expect(missedFields(result, DEFAULTS, Object.keys(DEFAULTS))).toEqual([]);
  expect(ends(result.fields.top_k)).toEqual(NEITHER);
});

test('reports progress before each request', async () => {
  const seen = [];
  const { bodies } = await probe({ logprobs: 'processed' }, { options: { onProgress: (step) => seen.push(step) } });
  expect(seen.map(({ requests }) => requests)).toEqual([...bodies.keys()]);
  expect(seen.map(({ step }) => step)).toContain('Measuring top_k');
});

test('rejects on abort without waiting for the request in flight', async () => {
  const controller = new AbortController();
  let sent = 0;
  const wrap = (send) => (body) => {
    if (++sent < 10) return send(body);
    controller.abort();
    return new Promise(() => {});
  };
  const run = () => probe({}, { wrap, options: { signal: controller.signal } });
  await expect(run()).rejects.toMatchObject({ name: 'AbortError' });
  await expect(run()).rejects.toMatchObject({ name: 'AbortError' });
  expect(sent).toBe(10);
});

test('rounds ends outward, and drops those that are not numbers', () => {
  expect(estimate({ low: 0.94999, high: 0.95001, method: '' })).toEqual({ low: 0.9499, high: 0.9501, method: '' });
  expect(estimate({ low: Number.NaN, high: Infinity, method: '' })).toEqual({ method: '' });
  expect(estimate({ low: 0.9, high: 0.8, method: '' })).toEqual({ method: expect.stringContaining('Cannot tell') });
});
