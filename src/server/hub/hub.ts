import { readdir, readFile, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { Response } from 'undici';
import * as z from 'zod/mini';
import { decode, maybe } from '../../core/support/decode';
import { errorText } from '../../core/support/words';
import { errorCode } from '../usage-error';

export type Progress = (receivedBytes: number, totalBytes: number | undefined) => void;

export interface HubFile {
  path: string;
  size: number;
  gitId: string;
  /** Given for large files, whose git id is that of a pointer. */
  sha256?: string;
}

const treeSchema = z.array(
  z.object({ path: z.string(), size: maybe(z.number()), oid: z.string(), lfs: maybe(z.object({ oid: z.string() })) }),
);

export class NotOnHub extends Error {}

const LARGEST_FILE = 256 * 2 ** 20;
const isOn = (setting: string | undefined) => /^(1|on|yes|true)$/i.test(setting ?? '');

function splitRevision(hubId: string): { repo: string; revision: string } {
  const [repo = '', revision = 'main'] = hubId.split('@');
  return { repo, revision };
}

/** The Hugging Face hub and its local cache, following the same `HF_*` settings as the Python client. */
export class Hub {
  private readonly home: string;

  constructor(private readonly env: NodeJS.ProcessEnv) {
    this.home = this.expand(env.HF_HOME || join(env.XDG_CACHE_HOME || '~/.cache', 'huggingface'));
  }

  get offline(): boolean {
    return isOn(this.env.HF_HUB_OFFLINE) || isOn(this.env.TRANSFORMERS_OFFLINE);
  }

  get endpoint(): string {
    return (this.env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');
  }

  /** The cache's folders for a model, its revision's own first. They need not exist. */
  async snapshots(hubId: string): Promise<string[]> {
    const { revision } = splitRevision(hubId);
    const model = this.cacheOf(hubId);
    const named = (await readFile(join(model, 'refs', revision), 'utf8').catch(() => revision)).trim();
    const others = revision === 'main' ? await readdir(join(model, 'snapshots')).catch(() => []) : [];
    return [named, ...others].map((snapshot) => join(model, 'snapshots', snapshot));
  }

  async findCached(hubId: string, file: string): Promise<string | undefined> {
    for (const folder of await this.snapshots(hubId))
      if (await stat(join(folder, file)).catch(() => undefined)) return join(folder, file);
    return undefined;
  }

  /** A model's files, and the folder of the cache where they belong. */
  async list(hubId: string): Promise<{ folder: string; files: HubFile[] }> {
    if (this.offline) throw new Error('it is not in the Hugging Face cache, and HF_HUB_OFFLINE is set');
    const { repo, revision } = splitRevision(hubId);
    const listed = await this.request(
      `api/models/${repo}/tree/${revision}?recursive=true`,
      'files',
      {},
      async (response) => decode(treeSchema, await response.json(), 'the list of its files'),
    );
    const commit = await this.request(
      `${repo}/resolve/${revision}/config.json`,
      'config.json',
      { method: 'HEAD', redirect: 'manual' },
      async ({ headers }) => headers.get('x-repo-commit') ?? '',
    );
    // Any other revision is found again by its own name.
    const snapshot = revision === 'main' && /^[\da-f]{40}$/.test(commit) ? commit : revision;
    return {
      folder: join(this.cacheOf(hubId), 'snapshots', snapshot),
      files: listed.map(({ path, size = 0, oid, lfs }) => ({ path, size, gitId: oid, sha256: lfs?.oid })),
    };
  }

  /** Reads a file from byte `from` on. A server may ignore that and start again, so `read` is told which. */
  stream<T>(
    hubId: string,
    file: string,
    from: number,
    read: (chunks: AsyncIterable<Uint8Array>, isResumed: boolean, size?: number) => Promise<T>,
  ): Promise<T> {
    const { repo, revision } = splitRevision(hubId);
    const range = from ? { range: `bytes=${from}-`, 'accept-encoding': 'identity' } : undefined;
    return this.request(
      `${repo}/resolve/${revision}/${file}`,
      file,
      { headers: range },
      ({ body, status, headers }) => {
        if (!body) throw new Error(`${file} came without a body`);
        return read(
          body,
          status === 206,
          headers.has('content-encoding') ? undefined : Number(headers.get('content-length')) || undefined,
        );
      },
    );
  }

  download(hubId: string, file: string, onProgress: Progress): Promise<Buffer> {
    return this.stream(hubId, file, 0, async (chunks, _isResumed, total) => {
      const parts: Uint8Array[] = [];
      let received = 0;
      for await (const part of chunks) {
        parts.push(part);
        received += part.length;
        if (received > LARGEST_FILE) throw new Error(`${file} is over 256 MiB`);
        onProgress(received, total);
      }
      return Buffer.concat(parts);
    });
  }

  /** As the Python client does, since a quoted setting or an env file leaves `~` and `$VAR` as they are. */
  private expand(path: string): string {
    return path
      .replace(/^~(?=[\\/]|$)/, () => homedir())
      .replace(
        /\$(?:(\w+)|\{(\w+)\})/g,
        (whole, bare?: string, braced?: string) => this.env[bare ?? braced ?? ''] ?? whole,
      );
  }

  private cacheOf(hubId: string): string {
    const cache = this.env.HF_HUB_CACHE || this.env.HUGGINGFACE_HUB_CACHE || join(this.home, 'hub');
    return join(this.expand(cache), `models--${splitRevision(hubId).repo.replace('/', '--')}`);
  }

  private async request<T>(
    path: string,
    what: string,
    init: Pick<RequestInit, 'method' | 'redirect'> & { headers?: Record<string, string> },
    read: (response: Response) => Promise<T>,
  ): Promise<T> {
    const token = await this.token();
    const timeout = 1000 * (Number(this.env.HF_HUB_DOWNLOAD_TIMEOUT) || 10);
    // Node's own fetch ignores HTTPS_PROXY, which is often the only way out of a cluster.
    const { fetch, EnvHttpProxyAgent } = await import('undici');
    const dispatcher = new EnvHttpProxyAgent({ headersTimeout: timeout, bodyTimeout: timeout });
    try {
      const headers = { ...init.headers, ...(token && { authorization: `Bearer ${token}` }) };
      const response = await fetch(`${this.endpoint}/${path}`, { ...init, dispatcher, headers });
      if (response.status === 404) throw new NotOnHub(`no such model, or it has no ${what} (HTTP 404)`);
      if (response.status >= 400) throw new Error(explainStatus(response.status, token !== undefined));
      return await read(response);
    } catch (error) {
      const cause = error instanceof Error ? error.cause : undefined;
      throw cause ? new Error(`the download failed (${errorCode(cause) ?? errorText(cause)})`) : error;
    } finally {
      await dispatcher.destroy();
    }
  }

  async token(): Promise<string | undefined> {
    if (isOn(this.env.HF_HUB_DISABLE_IMPLICIT_TOKEN)) return undefined;
    const saved = () =>
      readFile(this.expand(this.env.HF_TOKEN_PATH || join(this.home, 'token')), 'utf8').catch(() => '');
    return (this.env.HF_TOKEN || this.env.HUGGING_FACE_HUB_TOKEN || (await saved())).trim() || undefined;
  }
}

function explainStatus(status: number, sentToken: boolean): string {
  if (status !== 401 && status !== 403) return `HTTP ${status}`;
  return `the model is private, gated or unknown (HTTP ${status})${sentToken ? '' : '; HF_TOKEN is not set'}`;
}
