import { at, groupBy } from '../support/lists';
import { findInTrace, idsInQuery, lacksText } from '../text/find';
import { branchThrough } from '../trace/graph';
import type { OpenedTrace, openTraces } from './open-trace';
import type { SearchHit, SearchPage } from './run-source';

const PAGE = { milliseconds: 150, hits: 50 };

/** One hit for each message that holds the query, at its first match in the case that was typed, or else its first. */
function hitsIn({ trace, vocabulary }: OpenedTrace, query: string): SearchHit[] {
  const byNode = groupBy(findInTrace(trace, query, vocabulary), ({ node }) => node);
  return Array.from(byNode, ([node, matches]) => {
    const { offset, ends, excerpt } = matches.find((each) => each.excerpt().match === query) ?? at(matches, 0);
    return {
      trace: trace.id,
      task: trace.episode.task ?? null,
      step: trace.episode.step ?? null,
      role: at(trace.nodes, node).message.role,
      branch: branchThrough(trace, ends[0]?.node ?? node),
      node,
      offset,
      lastPosition: ends[0]?.position,
      count: matches.length,
      ...excerpt(),
    };
  });
}

export function whyNotDecoded({ trace, vocabulary, tokenizer, mismatch }: OpenedTrace): string | undefined {
  if (!lacksText(trace, vocabulary)) return undefined;
  if (mismatch) return 'the tokenizer does not fit the ids, so only message text was searched';
  return `there is no tokenizer${tokenizer ? ` for ${tokenizer}` : ''}, so only message text was searched`;
}

/**
 * Searches rollouts until a page is full, and says how many it got through.
 * Each is parsed and decoded: a file's bytes do not show what its ids spell, so no look at them can rule a rollout out.
 */
export async function searchTraces(
  traces: ReturnType<typeof openTraces>,
  query: string,
): Promise<Pick<SearchPage, 'hits' | 'unsearched'> & { searched: number }> {
  const deadline = performance.now() + PAGE.milliseconds;
  const hits: SearchHit[] = [];
  const unsearched: SearchPage['unsearched'] = [];
  let searched = 0;
  for await (const opened of traces) {
    searched++;
    if ('error' in opened) {
      unsearched.push({ trace: opened.id, cause: 'the record could not be read' });
    } else {
      for (const hit of hitsIn(opened, query)) hits.push(hit);
      const cause = idsInQuery(query) ? undefined : whyNotDecoded(opened);
      if (cause) unsearched.push({ trace: opened.trace.id, cause });
    }
    if (hits.length >= PAGE.hits || performance.now() > deadline) break;
  }
  return { hits, unsearched, searched };
}
