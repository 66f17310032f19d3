import { readFile, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import {
  BUNDLED_TOKENIZER,
  isHubId,
  TOKENIZER_CONFIG,
  TOKENIZER_FILES,
  usesBundledVocabulary,
} from '../../core/tokenizer/status';
import { readTokenizer } from '../../core/tokenizer/tokenizer-files';
import { Vocabulary } from '../../core/tokenizer/vocabulary';
import { chooseFolders, replaceFile } from '../folders';
import { Hub, NotOnHub, type Progress } from '../hub/hub';
import type { Workspace } from '../start';
import { errorCode, explainFileError } from '../usage-error';

export type Found = { vocabulary: Vocabulary; source: string } | { reasons: string[] };

export interface SearchOptions {
  /** Whether the name may be read as a path. Only names that the user or an opened run gave may. */
  mayBePath: boolean;
  mayDownload: boolean;
  onProgress?: Progress;
}

/** The text of one of a model's files, or undefined if it has none of that name. */
type ReadModelFile = (name: string) => Promise<string | undefined>;

const NO_FILE = `has none of ${TOKENIZER_FILES.join(', ')}`;

const readTable = async (path: string) => new Vocabulary(gunzipSync(await readFile(path)));

async function readFirst(read: ReadModelFile): Promise<Vocabulary | undefined> {
  for (const name of TOKENIZER_FILES) {
    const text = await read(name);
    if (text !== undefined) return readTokenizer(text, () => read(TOKENIZER_CONFIG));
  }
  return undefined;
}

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
      const path = entry.isDirectory() ? await findInFolder(name) : name;
      if (!path) return { reasons: [`${name} ${NO_FILE}`] };
      return (await attempt(path, () => readTokenizerAt(path))) ?? { reasons };
    }
    if (!isHubId(name) || /\.(json|model|tiktoken)$/.test(name)) {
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
    return readFirst(async (file) => {
      const path = await this.hub.findCached(name, file);
      return path && readText(path);
    });
  }

  private async fromHub(name: string, { mayDownload, onProgress }: SearchOptions): Promise<Vocabulary | undefined> {
    const cachePath = join(this.cacheFolder, 'tokenizers', `${encodeURIComponent(name)}.bin`);
    const cached = await readTable(cachePath).catch(() => undefined);
    if (cached || !mayDownload) return cached;
    if (this.hub.offline) throw new Error('not asked, because HF_HUB_OFFLINE is set');
    const vocabulary = await readFirst((file) =>
      this.hub.download(name, file, onProgress ?? (() => undefined)).then(String, (error: unknown) => {
        if (error instanceof NotOnHub) return undefined;
        throw error;
      }),
    );
    if (!vocabulary) throw new Error(`no such model, or it ${NO_FILE} (HTTP 404)`);
    // A cache that cannot be written only costs the next download.
    await replaceFile(cachePath, gzipSync(vocabulary.table)).catch(() => undefined);
    return vocabulary;
  }
}

async function findInFolder(folder: string): Promise<string | undefined> {
  // One that is there and cannot be read is still chosen, so that the cause is told.
  const isThere = (path: string) => stat(path).catch((error: unknown) => errorCode(error) !== 'ENOENT');
  for (const name of TOKENIZER_FILES) if (await isThere(join(folder, name))) return join(folder, name);
  return undefined;
}

async function readText(path: string): Promise<string> {
  const entry = await stat(path);
  if (!entry.isFile() || entry.size > 256 * 2 ** 20) throw new Error('not a tokenizer');
  return readFile(path, 'utf8');
}

const readTokenizerAt = async (path: string) =>
  readTokenizer(await readText(path), () =>
    readText(join(dirname(path), TOKENIZER_CONFIG)).catch((error: unknown) => {
      if (errorCode(error) === 'ENOENT') return undefined;
      throw new Error(`${TOKENIZER_CONFIG}: ${explainFileError(error)}`);
    }),
  );

export function createFinder({ dataDir, env, webRoot }: Workspace): TokenizerFinder {
  return new TokenizerFinder(new Hub(env), chooseFolders(dataDir, env).cache, webRoot);
}
