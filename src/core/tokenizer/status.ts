import type { RunSettings } from '../runs/run-source';
import type { Trace } from '../trace/trace';

/** How the search for a named tokenizer stands. */
export type TokenizerStatus =
  | { state: 'loading'; name: string; receivedBytes: number; totalBytes?: number }
  | { state: 'ready'; name: string; source: string; tableUrl: string }
  | { state: 'missing'; name: string; reasons: string[] };

/** The vocabulary that ships for the examples; its path is relative to the built page. */
export const BUNDLED_TOKENIZER = { name: 'Qwen3', path: 'vocabularies/qwen3.bin' };

/** Every Qwen3 release shares one vocabulary. Qwen3.5 and later do not. */
export const usesBundledVocabulary = (name: string) => /(^|[^a-z0-9])qwen3(?![._]?\d)/i.test(name);

export const isHubId = (name: string) =>
  /^[\w][\w.-]*(\/[\w][\w.-]*)?(@[\w][\w.-]*)?$/.test(name) && !name.includes('..');

/** The renderer's own model is the surest name, since a served model can be an adapter or an alias. */
export function tokenizerNameOf(trace: Trace, settings: RunSettings | undefined): string | undefined {
  return trace.rendererModel ?? settings?.rendererModel ?? trace.model ?? settings?.model;
}
