import { readFile, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { TEMPLATE_FILE_NAMES } from '../../core/template/file-names';
import type { TemplateNote } from '../../core/template/recognise';
import { withTemplate } from '../../core/template/with-template';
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

/** A file that cannot be had leaves the tokenizer usable, with a note of the cause. */
async function addTemplate(vocabulary: Vocabulary, read: ReadModelFile, onRead?: (whole: Vocabulary) => Promise<void>) {
  const named = async (name: string) => [name, await read(name)];
  const texts = await Promise.all(TEMPLATE_FILE_NAMES.map(named)).catch(explainFileError);
  if (typeof texts === 'string') return vocabulary.withNote(JSON.stringify({ problem: texts } satisfies TemplateNote));
  const whole = await withTemplate(vocabulary, Object.fromEntries(texts));
  await onRead?.(whole);
  return whole;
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
    const read = async (file: string) => {
      const path = await this.hub.findCached(name, file);
      return path && readText(path);
    };
    const vocabulary = await readFirst(read);
    return vocabulary && addTemplate(vocabulary, read);
  }

  private async fromHub(name: string, { mayDownload, onProgress }: SearchOptions): Promise<Vocabulary | undefined> {
    const cachePath = join(this.cacheFolder, 'tokenizers', `${encodeURIComponent(name)}.bin`);
    const cached = await readTable(cachePath).catch(() => undefined);
    // A table with no note was cached before its template had been fetched.
    if (!mayDownload || (cached && (cached.note || this.hub.offline))) return cached;
    if (this.hub.offline) throw new Error('not asked, because HF_HUB_OFFLINE is set');
    const download = (file: string, progress: Progress = () => undefined) =>
      this.hub.download(name, file, progress).then(String, (error: unknown) => {
        if (error instanceof NotOnHub) return undefined;
        throw error;
      });
    // A cache that cannot be written only costs the next download.
    const keep = ({ table }: Vocabulary) => replaceFile(cachePath, gzipSync(table)).catch(() => undefined);
    const vocabulary = cached ?? (await readFirst((file) => download(file, onProgress)));
    if (!vocabulary) throw new Error(`no such model, or it ${NO_FILE} (HTTP 404)`);
    if (!cached) await keep(vocabulary);
    return addTemplate(vocabulary, download, keep);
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

async function readTokenizerAt(path: string): Promise<Vocabulary> {
  const readBeside = (name: string) =>
    readText(join(dirname(path), name)).catch((error: unknown) => {
      if (errorCode(error) === 'ENOENT') return undefined;
      throw new Error(`${name}: ${explainFileError(error)}`);
    });
  return addTemplate(await readTokenizer(await readText(path), () => readBeside(TOKENIZER_CONFIG)), readBeside);
}

export function createFinder({ dataDir, env, webRoot }: Workspace): TokenizerFinder {
  return new TokenizerFinder(new Hub(env), chooseFolders(dataDir, env).cache, webRoot);
}
