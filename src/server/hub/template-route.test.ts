import { expect, test } from 'vitest';
import { tempFolder } from '../../testing/processes';
import { testServer, testUpstream } from '../../testing/servers';

test('the page gets a template from the hub, and from a path only if the server was started with it', async () => {
  const hub = await testUpstream({ '/org/model/resolve/main/tokenizer_config.json': () => ({ chat_template: 'hub' }) });
  const [given, other] = ['given', 'other'].map((text) => tempFolder({ 'chat_template.jinja': text }));
  const server = await testServer({ tokenizer: given, env: { HF_ENDPOINT: hub.url, HF_HUB_OFFLINE: '' } });
  const ask = (name) => server.json(`/api/template?${new URLSearchParams({ name })}`);
  expect((await ask('org/model')).files.source).toBe('hub');
  expect((await ask(given)).files.source).toBe('given');
  expect((await ask(other)).error.message).toContain('it is not a Hugging Face id');
});
