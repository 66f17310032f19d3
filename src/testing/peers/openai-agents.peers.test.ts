import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { Sequence } from '../../core/trace/sequence';
import { projectPath } from '../fixtures';
import { launchApp, launchLlama, runCli, tempFolder } from '../processes';
import { fetchTrace } from '../proxy';
import { installPeer, peerEnv } from './install';

let python;
let llama;
beforeAll(async () => {
  python = await installPeer('openai-agents');
  // The agent sets no sampling values, so the server's keep the tiny model on its script.
  llama = await launchLlama(['--temp', '0', '-n', '60']);
});
afterAll(() => llama?.stop());

async function launch(capture) {
  const data = tempFolder({ 'config.json': JSON.stringify({ upstreams: { gpu: { url: llama.url, capture } } }) });
  const app = await launchApp(['--config', `${data}/config.json`], { XDG_DATA_HOME: data });
  onTestFinished(() => app.stop());
  return { ...app, recordings: `${data}/tokenloupe/recordings` };
}

async function runEpisode({ url }, mode) {
  const env = peerEnv({
    OPENAI_BASE_URL: `${url}/proxy/gpu/s/${mode}/v1`,
    OPENAI_API_KEY: 'none',
    OPENAI_AGENTS_DISABLE_TRACING: '1',
  });
  const { stdout } = await promisify(execFile)(python, [projectPath('src/testing/peers/weather_agent.py'), mode], {
    env,
  });
  const { asked, answer } = JSON.parse(stdout);
  const trace = await fetchTrace(url, mode);
  const { spans } = new Sequence(trace, trace.calls.at(-1).node);
  expect([asked, spans.map(({ node }) => node.message.role)]).toEqual([
    ['Paris'],
    ['user', 'assistant', 'tool', 'assistant'],
  ]);
  expect(spans.at(-1).node.message.content).toBe(answer);
  return trace;
}

test("a tool loop on llama.cpp's own Responses route is recorded as one branch", async () => {
  const { nodes, calls } = await runEpisode(await launch(), 'default');
  expect([nodes.length, calls.map(({ exchange }) => exchange.protocol)]).toEqual([4, ['responses', 'responses']]);
});

test('with token capture, episodes take rewards and export as exact samples', async () => {
  const app = await launch('tokens');
  const traces = [];
  for (const [reward, mode] of ['default', 'streamed', 'previous_response_id'].entries()) {
    traces.push(await runEpisode(app, mode));
    await fetch(`${app.url}/api/sessions/${mode}`, { method: 'PATCH', body: JSON.stringify({ reward }) });
  }
  const exported = runCli(['export', app.recordings, '--format', 'samples']);
  const samples = exported.json();
  for (const [reward, trace] of traces.entries()) {
    const own = samples.filter((sample) => sample.trace === trace.id);
    const counted = trace.calls.map(({ usage }) => usage);
    expect(new Set(own.map((sample) => sample.reward))).toEqual(new Set([reward]));
    expect(own.at(-1).token_ids).toHaveLength(counted[1].promptTokens + counted[1].completionTokens);
    expect(own.flatMap((sample) => sample.mask).filter(Boolean)).toHaveLength(
      counted[0].completionTokens + counted[1].completionTokens,
    );
  }
});
