import { afterAll, expect, test } from 'vitest';
import { defaultModelFolder } from '../../testing/default-model';
import { launchLocal, tempFolder } from '../../testing/processes';
import { Hub } from '../hub/hub';
import { download } from './download';

const smol = await launchLocal(await defaultModelFolder());
afterAll(() => smol.stop());

const say = (role, content) => ({ role, content });
const MESSAGES = [
  say('system', 'Be brief.'),
  say('user', 'Café 中文 🦩\t1234  spaces\r\n'),
  say('assistant', ' Yes?\n'),
  say('user', "Don't stop. Count to twenty."),
];

// From `models.py reference`, with transformers 4.57 in 32 bits. The peer test asks it afresh.
const TRANSFORMERS = {
  prompt: [
    1, 9690, 198, 6077, 5453, 30, 2, 198, 1, 4093, 198, 51, 1939, 2756, 216, 28589, 29184, 15107, 116, 119, 197, 33, 34,
    35, 36, 216, 5600, 2738, 2, 198, 1, 520, 9531, 198, 9230, 47, 198, 2, 198, 1, 4093, 198, 8084, 982, 2853, 30, 3314,
    288, 7522, 30, 2, 198, 1, 520, 9531, 198,
  ],
  completion: [10539, 30, 2],
  logprobs: [-1.6156, -0.41047, -0.77259],
};

test('prompt ids and logprobs are those of transformers', async () => {
  const asked = { max_tokens: 6, temperature: 0, logprobs: true, return_token_ids: true };
  const { prompt_token_ids, choices } = await smol.chat({ messages: MESSAGES, ...asked });
  expect([prompt_token_ids, choices[0].token_ids]).toEqual([TRANSFORMERS.prompt, TRANSFORMERS.completion]);
  expect(choices[0].logprobs.content.map(({ logprob }) => logprob)).toEqual(
    TRANSFORMERS.logprobs.map((logprob) => expect.closeTo(logprob, 3)),
  );
});

test('a seed gives the same tokens and logprobs whatever was asked in between, and scoring agrees', async () => {
  const request = { messages: MESSAGES, max_tokens: 8, seed: 7, logprobs: true, return_token_ids: true };
  const first = await smol.chat(request);
  await smol.chat({ messages: [...MESSAGES.slice(0, 3), say('user', 'Another question?')], max_tokens: 2 });
  expect((await smol.chat(request)).choices).toEqual(first.choices);
  expect((await smol.chat({ ...request, seed: 8 })).choices[0].token_ids).not.toEqual(first.choices[0].token_ids);

  const [{ token_ids, logprobs }] = first.choices;
  const prompt = [...first.prompt_token_ids, ...token_ids];
  const scored = (await (await smol.post('/v1/completions', { prompt, max_tokens: 1, prompt_logprobs: 0 })).json())
    .choices[0].prompt_logprobs;
  expect(scored.slice(-token_ids.length).map((listed, step) => listed[token_ids[step]].logprob)).toEqual(
    logprobs.content.map(({ logprob }) => expect.closeTo(logprob, 3)),
  );
});

test("the real hub's listing and checksums are understood", async () => {
  const hub = new Hub({ ...process.env, HF_HUB_CACHE: tempFolder() });
  const name = 'Xenova/all-MiniLM-L6-v2';
  const { folder, files } = await hub.list(name);
  const large = files.filter(({ sha256 }) => sha256).sort((a, b) => a.size - b.size)[0];
  const missing = [files.find(({ path }) => path === 'config.json'), large];
  await download(hub, { name, folder, missing }, () => undefined);
  expect(await hub.findCached(name, large.path)).toBe(`${folder}/${large.path}`);
}, 180_000);
