import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { HTTPException } from 'hono/http-exception';
import * as z from 'zod/mini';
import { readSamplingDefaults } from '../../core/defaults/proxy-defaults';
import { ENGINE_IDS } from '../../core/engines';
import { baseUrlOf, type Recognised, type UpstreamInfo, upstreamUrlSchema } from '../../core/engines/upstream';
import { decode } from '../../core/support/decode';
import type { JsonObject } from '../../core/support/json';
import type { ProtocolId } from '../../core/trace/exchange';
import { readJsonFile, type UpstreamConfig } from '../config';
import { changeFile } from '../folders';
import { UsageError } from '../usage-error';
import { type ExtraHeaders, readExtraHeaders } from './extra-headers';

export interface Upstream extends UpstreamConfig {
  name: string;
  apiKey?: string;
  extraHeaders?: ExtraHeaders;
  /** `samplingDefaults`, read from its file if it named one. */
  sampling?: JsonObject;
  /** What asking the server has shown. It is forgotten when the upstream is edited. */
  learned: {
    engine?: Promise<Recognised>;
    lacksRoute?: Record<ProtocolId, boolean>;
    /** By model, the changes without which it refuses our requests. */
    fallbacks?: Map<string, string[]>;
  };
  addedBy: UpstreamInfo['addedBy'];
}

/** What the page may set. Keys from the environment are named only in the config or a flag. */
export const upstreamEditSchema = z.strictObject({
  url: upstreamUrlSchema,
  engine: z.optional(z.enum(ENGINE_IDS)),
  tokenizer: z.optional(z.string()),
  apiKey: z.optional(z.string().check(z.regex(/^[\x20-\x7e]*$/, { error: 'a key of printable ASCII on one line' }))),
});
export type UpstreamEdit = z.infer<typeof upstreamEditSchema>;

const savedSchema = z.object({ version: z.literal(1), upstreams: z.record(z.string(), upstreamEditSchema) });

function rewritesOf({ sampling, chatTemplateKwargs, capture }: Partial<Upstream>): string[] | undefined {
  const settings = { samplingDefaults: sampling, chatTemplateKwargs, capture: capture === 'tokens' };
  const names = Object.entries(settings).flatMap(([name, value]) => (value ? name : []));
  return names.length ? names : undefined;
}

/** The only servers the proxy may reach. Those added in the page are saved, without their keys. */
export class Upstreams {
  private readonly byName = new Map<string, Upstream>();
  /** Kept until exit, with their keys and settings, so that removing can be undone. */
  private readonly removed = new Map<string, Upstream>();
  /** The entries of the file that this instance read at launch or wrote. */
  private saved: Record<string, UpstreamEdit> = {};
  private overrides: Pick<Upstream, 'capture'> = {};
  private lastSave: Promise<unknown> = Promise.resolve();

  private constructor(private readonly savedPath: string) {}

  static async open(launched: Record<string, UpstreamConfig>, dataFolder: string, env: NodeJS.ProcessEnv) {
    const upstreams = new Upstreams(join(dataFolder, 'upstreams.json'));
    for (const [name, config] of Object.entries(launched)) {
      const apiKey = config.apiKeyEnv && env[config.apiKeyEnv]?.trim();
      if (config.apiKeyEnv && !apiKey) {
        throw new UsageError(`Upstream "${name}" takes its key from ${config.apiKeyEnv}, which is not set.`);
      }
      const { samplingDefaults: given } = config;
      const sampling =
        typeof given === 'string'
          ? await readJsonFile(given, readSamplingDefaults)
          : given && readSamplingDefaults(given);
      upstreams.byName.set(name, {
        ...config,
        name,
        url: baseUrlOf(config.url),
        apiKey,
        extraHeaders: readExtraHeaders(name, config.headers, env),
        sampling,
        addedBy: 'launch',
        learned: {},
      });
    }
    upstreams.saved = (await upstreams.readSaved()) ?? {};
    for (const [name, saved] of Object.entries(upstreams.saved)) {
      if (!upstreams.byName.has(name)) upstreams.byName.set(name, { ...saved, name, addedBy: 'page', learned: {} });
    }
    return upstreams;
  }

  /** Gives every upstream this `capture`, over its own, and those added later too. It is never saved. */
  overrideCapture(capture: Upstream['capture']): void {
    this.overrides = { capture };
    for (const upstream of this.byName.values()) upstream.capture = capture;
  }

  get(name: string): Upstream | undefined {
    return this.byName.get(name);
  }

  list(): UpstreamInfo[] {
    return [...this.byName.values()].map(
      ({ name, url, engine, tokenizer, apiKey, apiKeyEnv, addedBy, ...settings }) => ({
        name,
        url,
        engine,
        tokenizer,
        rewrites: rewritesOf(settings),
        key: apiKey ? (apiKeyEnv ? 'environment' : 'typed') : 'none',
        addedBy,
      }),
    );
  }

  /** Changes to an upstream from the command line or config last until exit; its own file is never rewritten. */
  async put(name: string, { apiKey, engine, tokenizer, url: typedUrl }: UpstreamEdit): Promise<void> {
    const previous = this.byName.get(name);
    const url = baseUrlOf(typedUrl);
    // A key stays with the address it was given for, so editing the URL cannot send it anywhere else.
    const keepsKey = apiKey === undefined && previous?.url === url;
    const key = keepsKey ? {} : { apiKey: apiKey?.trim() || undefined, apiKeyEnv: undefined };
    const extraHeaders = previous?.url === url ? previous.extraHeaders : undefined;
    const addedBy = previous?.addedBy ?? 'page';
    if (addedBy === 'page') await this.save(name, { url, engine, tokenizer });
    this.byName.set(name, {
      ...previous,
      ...this.overrides,
      name,
      url,
      engine,
      tokenizer,
      ...key,
      extraHeaders,
      addedBy,
      learned: {},
    });
  }

  /** Lists a server that this process runs. It is never saved. */
  attach(name: string, config: UpstreamConfig): void {
    this.byName.set(name, { ...config, ...this.overrides, name, addedBy: 'launch', learned: {} });
  }

  async remove(name: string): Promise<void> {
    const upstream = this.byName.get(name);
    if (!upstream) return;
    if (upstream.addedBy === 'page') await this.save(name, undefined);
    this.byName.delete(name);
    this.removed.set(name, upstream);
  }

  async restore(name: string): Promise<void> {
    const upstream = this.removed.get(name);
    if (!upstream) throw new HTTPException(404, { message: `No upstream named "${name}" was removed since launch.` });
    if (this.byName.has(name)) throw new HTTPException(409, { message: `Another upstream is now named "${name}".` });
    const { url, engine, tokenizer, addedBy } = upstream;
    if (addedBy === 'page') await this.save(name, { url, engine, tokenizer });
    this.byName.set(name, upstream);
    this.removed.delete(name);
  }

  /** Changes one entry of the file as it now is, since another instance may have changed others, or taken this name. */
  private save(name: string, entry: UpstreamEdit | undefined): Promise<void> {
    const saving = this.lastSave.then(async () => {
      await changeFile(this.savedPath, async () => {
        const upstreams = (await this.readSaved()) ?? this.saved;
        const url = Object.hasOwn(upstreams, name) ? upstreams[name]?.url : undefined;
        const isAnothers = url !== undefined && url !== this.saved[name]?.url && url !== entry?.url;
        if (isAnothers && entry)
          throw new HTTPException(409, {
            message: `Another Tokenloupe on this data folder has saved "${name}" as ${url}. Choose another name.`,
          });
        const changed = isAnothers ? upstreams : { ...upstreams, [name]: entry };
        return `${JSON.stringify({ version: 1, upstreams: changed }, null, 2)}\n`;
      });
      const { [name]: _earlier, ...others } = this.saved;
      this.saved = entry ? { ...others, [name]: entry } : others;
    });
    this.lastSave = saving.catch(() => undefined);
    return saving;
  }

  private async readSaved(): Promise<Record<string, UpstreamEdit> | undefined> {
    if (!existsSync(this.savedPath)) return undefined;
    return (await readJsonFile(this.savedPath, (json) => decode(savedSchema, json))).upstreams;
  }
}
