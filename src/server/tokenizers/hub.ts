import { readdir, readFile, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { errorText } from '../../core/support/words';
import { errorCode } from '../usage-error';

export type Progress = (receivedBytes: number, totalBytes: number | undefined) => void;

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
    this.home = env.HF_HOME || join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'huggingface');
  }

  get offline(): boolean {
    return isOn(this.env.HF_HUB_OFFLINE) || isOn(this.env.TRANSFORMERS_OFFLINE);
  }

  async findCached(hubId: string, file: string): Promise<string | undefined> {
    const { repo, revision } = splitRevision(hubId);
    const cache = this.env.HF_HUB_CACHE || this.env.HUGGINGFACE_HUB_CACHE || join(this.home, 'hub');
    const model = join(cache, `models--${repo.replace('/', '--')}`);
    const named = (await readFile(join(model, 'refs', revision), 'utf8').catch(() => revision)).trim();
    const others = revision === 'main' ? await readdir(join(model, 'snapshots')).catch(() => []) : [];
    for (const snapshot of [named, ...others]) {
      const path = join(model, 'snapshots', snapshot, file);
      if (await stat(path).catch(() => undefined)) return path;
    }
    return undefined;
  }

  async download(hubId: string, file: string, onProgress: Progress): Promise<Buffer> {
    const { repo, revision } = splitRevision(hubId);
    const endpoint = (this.env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');
    const token = await this.token();
    const timeout = 1000 * (Number(this.env.HF_HUB_DOWNLOAD_TIMEOUT) || 10);
    // Node's own fetch ignores HTTPS_PROXY, which is often the only way out of a cluster.
    const { fetch, EnvHttpProxyAgent } = await import('undici');
    const dispatcher = new EnvHttpProxyAgent({ headersTimeout: timeout, bodyTimeout: timeout });
    try {
      const response = await fetch(`${endpoint}/${repo}/resolve/${revision}/${file}`, {
        dispatcher,
        headers: token ? { authorization: `Bearer ${token}` } : {},
      });
      if (!response.ok || !response.body) throw new Error(explainStatus(response.status, file, token !== undefined));
      const total = response.headers.has('content-encoding') ? 0 : Number(response.headers.get('content-length'));
      const parts: Uint8Array[] = [];
      let received = 0;
      for await (const part of response.body) {
        parts.push(part);
        received += part.length;
        if (received > LARGEST_FILE) throw new Error(`${file} is over 256 MiB`);
        onProgress(received, total || undefined);
      }
      return Buffer.concat(parts);
    } catch (error) {
      const cause = error instanceof Error ? error.cause : undefined;
      throw cause ? new Error(`the download failed (${errorCode(cause) ?? errorText(cause)})`) : error;
    } finally {
      await dispatcher.destroy();
    }
  }

  private async token(): Promise<string | undefined> {
    if (isOn(this.env.HF_HUB_DISABLE_IMPLICIT_TOKEN)) return undefined;
    const saved = () => readFile(this.env.HF_TOKEN_PATH || join(this.home, 'token'), 'utf8').catch(() => '');
    return (this.env.HF_TOKEN || this.env.HUGGING_FACE_HUB_TOKEN || (await saved())).trim() || undefined;
  }
}

function explainStatus(status: number, file: string, sentToken: boolean): string {
  if (status === 404) return `no such model, or it has no ${file} (HTTP 404)`;
  if (status !== 401 && status !== 403) return `HTTP ${status}`;
  return `the model is private, gated or unknown (HTTP ${status})${sentToken ? '' : '; HF_TOKEN is not set'}`;
}
