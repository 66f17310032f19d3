/** How the search for a named tokenizer stands. */
export type TokenizerStatus =
  | { state: 'loading'; name: string; receivedBytes: number; totalBytes?: number }
  | { state: 'ready'; name: string; source: string; tableUrl: string }
  | { state: 'missing'; name: string; reasons: string[] };

/** What a model's tokenizer may be called, in order of preference. */
export const TOKENIZER_FILES = ['tokenizer.json', 'tekken.json', 'tiktoken.model'];
export const TOKENIZER_CONFIG = 'tokenizer_config.json';

/** The vocabulary that ships for the examples; its path is relative to the built page. */
export const BUNDLED_TOKENIZER = { name: 'Qwen3', path: 'vocabularies/qwen3.bin' };

/** Every Qwen3 release shares one vocabulary. Qwen3.5 and later do not. */
export const usesBundledVocabulary = (name: string) => /(^|[^a-z0-9])qwen3(?![._]?\d)/i.test(name);

export const isHubId = (name: string) =>
  /^[\w][\w.-]*(\/[\w][\w.-]*)?(@[\w][\w.-]*)?$/.test(name) && !name.includes('..');
