import { expect, test } from 'vitest';
import { peerServer } from './servers';
import { completionRequest, defaultsOf, testIds, testReplay, testStream, testTokenIn, testToolLoops } from './trial';

const vllm = peerServer('vllm', {
  // `vllm serve` fails on this build, because it looks up a package named `vllm`.
  module: 'vllm.entrypoints.openai.api_server',
  flags: `--max-model-len 1024 --max-num-seqs 4 --enforce-eager --distributed-executor-backend uni --enable-scale-out
    --enable-auto-tool-choice --tool-call-parser hermes --reasoning-parser qwen3`,
  env: {
    VLLM_NO_USAGE_STATS: '1',
    VLLM_HOST_IP: '127.0.0.1',
    VLLM_CPU_KVCACHE_SPACE: '1',
    VLLM_CPU_OMP_THREADS_BIND: 'nobind',
  },
});

testIds(vllm);
testStream(vllm);
testToolLoops(vllm, '\nUse the tool.\n', [{ type: 'text', text: '\n\n' }]);
testReplay(vllm);
testTokenIn(vllm, '/v1/completions', completionRequest);
testTokenIn(vllm, '/inference/v1/generate', (ids) => ({
  token_ids: ids,
  sampling_params: { temperature: 0, max_tokens: 40, logprobs: 0 },
}));

test.each(['chat', 'messages'])("the defaults on %s are the model's, as the server reports them", async (protocol) => {
  const { engine, fields } = await defaultsOf(vllm.url, '--protocol', protocol, '--request', '{"max_tokens": 9}');
  const reported = (value) => ({ value, evidence: 'reported' });
  expect(engine).toBe('vllm');
  expect(fields).toMatchObject({
    temperature: reported(0.6),
    top_p: reported(0.95),
    top_k: reported(20),
    min_p: reported(0),
  });
});

test('the probe measures what the server reports', async () => {
  const { fields } = await defaultsOf(vllm.url, '--probe');
  for (const field of ['temperature', 'top_p', 'top_k', 'min_p'])
    expect(fields[field].note).toMatch(/^The probe agrees/);
});
