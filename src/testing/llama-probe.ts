import { probeSampling } from '../core/probe';
import { chat } from '../core/protocols';
import { launchLlama } from './processes';

/** Each probe has a server to itself, so that its seeded replies are the same in every run. */
export async function probeLlama(flags, engine) {
  const server = await launchLlama(flags);
  // The probe can reach the generating route and no other.
  const send = async (body) => {
    const response = await fetch(server.url + chat.path, { method: 'POST', body: JSON.stringify(body) });
    return { status: response.status, json: await response.json() };
  };
  try {
    const result = await probeSampling({ engine, protocol: chat.id, base: { model: 'tiny-qwen3' }, send }, {});
    if (process.env.PROBE_FIGURES) console.log(flags.join(' '), engine, JSON.stringify(result));
    return result;
  } finally {
    await server.stop();
  }
}

export const MODEL_FILE = { temperature: 0.6, top_k: 20, top_p: 0.95, min_p: 0.05 };
