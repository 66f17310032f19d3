import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { UNKNOWN_ID } from '../../core/trace/node';
import { projectPath } from '../fixtures';
import { tempFolder } from '../processes';
import { peerServer, RARE, TINY_QWEN } from './servers';
import {
  closeTo,
  completionRequest,
  defaultsOf,
  recordBoth,
  streamed,
  testIds,
  testReplay,
  testStream,
  testTokenIn,
  testToolLoops,
} from './trial';

const PARSERS = '--reasoning-parser qwen3 --tool-call-parser qwen';

const sglangServer = (version, flags = '') =>
  peerServer(`sglang-${version}`, {
    module: 'sglang.launch_server',
    flags: `--device cpu --attention-backend torch_native --context-length 1024 --max-total-tokens 4096
      --disable-overlap-schedule --sleep-on-idle ${flags}`,
    env: {
      PYTHONPATH: projectPath('src/testing/peers/sglang-cpu'),
      SGLANG_USE_CPU_ENGINE: '1',
      SGLANG_HOST_IP: '127.0.0.1',
      // Otherwise PyTorch's rendezvous listens on every interface.
      SGLANG_DISTRIBUTED_INIT_METHOD_OVERRIDE: `file://${tempFolder()}/rendezvous`,
    },
  });

const generateRequest = (ids) => ({
  input_ids: ids,
  return_logprob: true,
  sampling_params: { temperature: 0, max_new_tokens: 40 },
});

describe('1.0.1 with parsers', () => {
  const sglang = sglangServer('1.0.1', PARSERS);
  testIds(sglang);
  testStream(sglang);
  testToolLoops(sglang, '\nUse the tool.\n', [{ type: 'text', text: '\n\n' }]);
  testReplay(sglang);
  testTokenIn(sglang, '/generate', generateRequest);
  testTokenIn(sglang, '/v1/completions', completionRequest);

  test("the defaults are predicted from the model's file", async () => {
    const { engine, fields } = await defaultsOf(
      sglang.url,
      '--generation-config',
      join(TINY_QWEN, 'generation_config.json'),
    );
    const fromFile = (value) => ({ value, source: 'model_config' });
    expect(engine).toBe('sglang');
    expect(fields).toMatchObject({ temperature: fromFile(0.6), top_p: fromFile(0.95), top_k: fromFile(20) });
  });

  test('the probe measures those values without the file', async () => {
    const { temperature, top_p, top_k } = (await defaultsOf(sglang.url, '--probe')).fields;
    expect(temperature).toMatchObject({ low: expect.closeTo(0.6, 2), high: expect.closeTo(0.6, 2) });
    expect(top_p.low).toBeLessThanOrEqual(0.95);
    expect(top_p.high ?? 1).toBeGreaterThanOrEqual(0.95);
    expect(top_k.low).toBeLessThanOrEqual(20);
    expect(top_k.high ?? Infinity).toBeGreaterThanOrEqual(20);
  });
});

describe('0.5.23 without parsers', () => {
  const sglang = sglangServer('0.5.23');
  testIds(sglang);
  testReplay(sglang);
  testTokenIn(sglang, '/generate', generateRequest);

  test('a stream has every id, and the logprobs of all but the tokens that add no text', async () => {
    const expected = closeTo(sglang.expected[RARE]);
    // The middle bytes of two characters, and the stop token.
    for (const id of [99, 109, 151645]) expected.logprobs[expected.ids.indexOf(id)] = Number.NaN;
    expect(await streamed(sglang, RARE)).toEqual(expected);
  });
});

describe('0.5.12, which verl 0.9.1 pins and which has no ids on Chat', () => {
  const sglang = sglangServer('0.5.12', PARSERS);
  testIds(sglang, (reply) => ({ ...reply, ids: reply.ids.map(() => UNKNOWN_ID) }));
  testTokenIn(sglang, '/generate', generateRequest);

  test.each([
    ['messages', true],
    ['ids', null],
  ])('calls re-sent as %s show no false difference', async (sent, same) => {
    const run = await recordBoth(sglang);
    const { json } = await run('replay', '--upstream', sglang.url, '--send', sent);
    expect(json()).toMatchObject(Array(2).fill({ error: null, sent, same, firstDifference: null }));
  });
});
