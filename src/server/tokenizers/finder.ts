import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { BUNDLED_TOKENIZER, isHubId, usesBundledVocabulary } from '../../core/tokenizer/status';
import { readTokenizerJson } from '../../core/tokenizer/tokenizer-json';
import { Vocabulary } from '../../core/tokenizer/vocabulary';
import { chooseFolders, replaceFile } from '../folders';
import { Hub, type Progress } from '../hub/hub';
import type { Workspace } from '../start';
import { explainFileError } from '../usage-error';

export type Found = { vocabulary: Vocabulary; source: string } | { reasons: string[] };

export interface SearchOptions {
  /** Whether the name may be read as a path. Only names that the user or an opened run gave may. */
  mayBePath: boolean;
  mayDownload: boolean;
  onProgress?: Progress;
}

const FILE = 'tokenizer.json';

const readTable = async (path: string) => new Vocabulary(gunzipSync(await readFile(path)));
const readJson = async (path: string) => readTokenizerJson(await readFile(path, 'utf8'));

/** Looks for a tokenizer on disk, in the Hugging Face cache, in our cache, on the hub, and last among those bundled. */
export class TokenizerFinder {
  constructor(
    private readonly hub: Hub,
    private readonly cacheFolder: string,
    private readonly webRoot: string,
  ) {}

  async find(name: string, options: SearchOptions): Promise<Found> {
    const reasons: string[] = [];
    const attempt = async (source: string, load: () => Promise<Vocabulary | undefined>) => {
      try {
        const vocabulary = await load();
        return vocabulary && { vocabulary, source };
      } catch (error) {
        reasons.push(`${source}: ${explainFileError(error)}`);
        return undefined;
      }
    };

    const entry = options.mayBePath ? await stat(name).catch(() => undefined) : undefined;
    if (entry) {
      const path = entry.isDirectory() ? join(name, FILE) : name;
      return (await attempt(path, () => readRegularFile(path))) ?? { reasons };
    }
    if (!isHubId(name) || name.endsWith('.json')) {
      reasons.push(`"${name}" is not a Hugging Face id${options.mayBePath ? ', and no such path exists' : ''}`);
    } else {
      const found =
        (await attempt('Hugging Face cache', () => this.fromHubCache(name))) ??
        (await attempt('Hugging Face hub', () => this.fromHub(name, options)));
      if (found) return found;
    }
    if (!usesBundledVocabulary(name)) return { reasons };
    return (
      (await attempt('bundled Qwen3 vocabulary', () => readTable(join(this.webRoot, BUNDLED_TOKENIZER.path)))) ?? {
        reasons,
      }
    );
  }

  private async fromHubCache(name: string): Promise<Vocabulary | undefined> {
    const path = await this.hub.findCached(name, FILE);
    return path ? readJson(path) : undefined;
  }

  private async fromHub(name: string, { mayDownload, onProgress }: SearchOptions): Promise<Vocabulary | undefined> {
    const cachePath = join(this.cacheFolder, 'tokenizers', `${encodeURIComponent(name)}.bin`);
    const cached = await readTable(cachePath).catch(() => undefined);
    if (cached || !mayDownload) return cached;
    if (this.hub.offline) throw new Error('not asked, because HF_HUB_OFFLINE is set');
    const file = await this.hub.download(name, FILE, onProgress ?? (() => undefined));
    const vocabulary = readTokenizerJson(file.toString('utf8'));
    // A cache that cannot be written only costs the next download.
    await replaceFile(cachePath, gzipSync(vocabulary.table)).catch(() => undefined);
    return vocabulary;
  }
}

async function readRegularFile(path: string): Promise<Vocabulary> {
  const entry = await stat(path);
  if (!entry.isFile() || entry.size > 256 * 2 ** 20) throw new Error('not a tokenizer.json');
  // A parser's own message quotes the file, and a trace can name any path.
  return readJson(path).catch((error: Error) => {
    throw error.message.startsWith('not valid JSON') ? new Error('not valid JSON, so not a tokenizer.json') : error;
  });
}

export function createFinder({ dataDir, env, webRoot }: Workspace): TokenizerFinder {
  return new TokenizerFinder(new Hub(env), chooseFolders(dataDir, env).cache, webRoot);
}
