import { readFile } from 'node:fs/promises';
import { readSamplingFile, type SamplingFile } from '../../core/sampling/launch';
import { errorText } from '../../core/support/words';
import { isHubId } from '../../core/tokenizer/status';
import { UsageError } from '../usage-error';
import type { Hub } from './hub';

const FILE = 'generation_config.json';

/** A model's `generation_config.json`, from the Hugging Face cache or else the hub. */
export async function fetchModelFile(hub: Hub, name: string): Promise<SamplingFile> {
  try {
    if (!isHubId(name)) throw new Error('not a Hugging Face id, such as Qwen/Qwen3-8B');
    const cached = await hub.findCached(name, FILE);
    if (!cached && hub.offline) throw new Error('not in the cache, and HF_HUB_OFFLINE is set');
    return readSamplingFile(
      (await (cached ? readFile(cached) : hub.download(name, FILE, () => undefined))).toString('utf8'),
    );
  } catch (error) {
    throw new UsageError(`${FILE} of ${name}: ${errorText(error)}.`);
  }
}
