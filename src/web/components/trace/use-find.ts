import { useDeferredValue, useMemo } from 'react';
import { at } from '../../../core/support/lists';
import { addressKey, findInTrace, idsInQuery, lacksText, type Match } from '../../../core/text/find';
import { branchThrough } from '../../../core/trace/graph';
import { setParams, useParam } from '../../data/url';
import { selectAddress, startOfReply } from './selection';
import type { TraceViewProps } from './view-props';

const MAX_MATCHES = 10_000;

/** The matches of the Find box on every branch. Where `stopOf` gives several one number, stepping stops at the first. */
export function useFind(
  { trace, vocabulary, selection }: TraceViewProps,
  stopOf: (match: Match) => number = addressKey,
) {
  const query = useDeferredValue(useParam('find') ?? '');
  const matches = useMemo(() => findInTrace(trace, query, vocabulary, MAX_MATCHES), [trace, query, vocabulary]);
  const stops = matches.filter((match, step) => !step || stopOf(match) !== stopOf(at(matches, step - 1)));
  const branchOf = (node: number) => (selection.sequence.spanOf(node) ? selection.branch : branchThrough(trace, node));
  return {
    query,
    matches,
    stops,
    box: {
      matches: stops.map(stopOf),
      capped: matches.length === MAX_MATCHES,
      undecoded: query !== '' && !idsInQuery(query) && lacksText(trace, vocabulary),
    },
    /** Stays on the branch that is showing, if the match is on it. */
    select({ node, offset, ends }: Match) {
      const end = ends.find((each) => selection.sequence.spanOf(each.node)) ?? ends[0];
      if (end) setParams({ branch: branchOf(end.node), node, offset, from: end.position }, 'replace');
      else selectAddress(startOfReply(trace, node), branchOf(node), 'replace', 'messages');
    },
  };
}
