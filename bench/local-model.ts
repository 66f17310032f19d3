import { execFileSync } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { findLlamaServer, torchPython } from '../scripts/programs.js';
import { defaultModelFolder } from '../src/testing/default-model';
import { projectPath } from '../src/testing/fixtures';
import { launchLlama, launchLocal, tempFolder } from '../src/testing/processes';
import { medianOf, report } from './report';
import { isTiny, sized } from './size';

const TOKENS = sized(128, 2);
const THREADS = sized(Math.min(4, availableParallelism()), 1);
const REQUEST = {
  messages: [{ role: 'user', content: 'Write a short story about a lighthouse keeper.' }],
  max_tokens: TOKENS,
  ignore_eos: true,
  temperature: 0.8,
  logprobs: true,
  top_logprobs: 5,
};

/** The first reply warms the server up and caches the prompt. */
async function tokensPerSecond({ url, base = url, stop }) {
  const time = async () => {
    const start = performance.now();
    const { usage } = await (
      await fetch(`${base}/v1/chat/completions`, { method: 'POST', body: JSON.stringify(REQUEST) })
    ).json();
    return (1000 * usage.completion_tokens) / (performance.now() - start);
  };
  return time()
    .then(() => medianOf(3, time))
    .finally(stop);
}

/** The default model's weights for llama.cpp, in 32 bits and in 8. */
function convertedModels() {
  const full = `${tempFolder()}/smol.gguf`;
  const eightBit = full.replace('.gguf', '-q8.gguf');
  execFileSync(torchPython, [projectPath('src/testing/python/models.py'), 'smol-gguf', full]);
  execFileSync(findLlamaServer().replace(/server$/, 'quantize'), [full, eightBit, 'Q8_0'], { stdio: 'ignore' });
  return { full, eightBit };
}

export async function localModel() {
  // Converting needs PyTorch, so at the tiny size llama-server runs the test model.
  const { full, eightBit } = isTiny ? {} : convertedModels();
  const threads = ['-t', String(THREADS)];
  const llama = await tokensPerSecond(await launchLlama(threads, full));
  const llamaInEightBits = await tokensPerSecond(await launchLlama(threads, eightBit));
  const folder = await defaultModelFolder();
  const start = performance.now();
  const app = await launchLocal(folder, [], { OMP_NUM_THREADS: String(THREADS) });
  report('Local model: launch to loaded', (performance.now() - start) / 1000, ' s');
  const ours = await tokensPerSecond(app);
  report('Local model: SmolLM2 135M in 32 bits', ours, ' tokens/s', { atLeast: 8 });
  report('Local model: llama-server on the same weights', llama, ' tokens/s');
  report('Local model: llama-server in Q8_0', llamaInEightBits, ' tokens/s');
  report('Local model: ours over llama-server', ours / llama, '×', { atLeast: 0.333 });
}
