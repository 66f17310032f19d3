import { LRUCache } from 'lru-cache';
import type { Vocabulary } from '../../core/tokenizer/vocabulary';
import type { Upstream } from '../upstreams/registry';
import type { TokenizerFinder } from './finder';

/** The vocabulary that token capture decodes with. A client's model name is looked up in caches only, never downloaded. */
export function upstreamVocabularies(
  finder: TokenizerFinder,
  fromFlag: string | undefined,
  isGivenByUser: (name: string) => Promise<boolean>,
) {
  const found = new LRUCache<string, Promise<Vocabulary | undefined>>({ max: 16 });
  return async (upstream: Pick<Upstream, 'tokenizer'>, model: string | undefined) => {
    const configured = fromFlag ?? upstream.tokenizer;
    const name = configured ?? model;
    if (!name) return undefined;
    const search = async () =>
      finder.find(name, { mayBePath: await isGivenByUser(name), mayDownload: configured !== undefined });
    if (!found.has(name))
      found.set(
        name,
        search().then((result) => ('vocabulary' in result ? result.vocabulary : undefined)),
      );
    return found.get(name);
  };
}
