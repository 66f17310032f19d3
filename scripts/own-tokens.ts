import { gzipSync } from 'node:zlib';
import { Vocabulary } from '../src/core/tokenizer/vocabulary';
import { createFinder } from '../src/server/tokenizers/finder';

/** An example's `tokens.bin`: only the tokens that it holds, so that it opens with no network. */
export async function ownTokensFile(model: string, seen: Set<number>) {
  const { vocabulary } = await createFinder({ env: process.env, webRoot: 'public' }).find(model, { mayDownload: true });
  const entries = Array.from({ length: vocabulary.size }, (_, id) =>
    seen.has(id) ? { bytes: vocabulary.bytesOf(id), special: vocabulary.isSpecial(id) } : undefined,
  );
  return gzipSync(Vocabulary.fromEntries(entries).table);
}
