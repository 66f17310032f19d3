import fc from 'fast-check';
import { expect, test } from 'vitest';
import { randomTrees } from '../../testing/random-trees';
import { commonPrefixLength } from '../support/bytes';
import { EarlierPaths } from './earlier-paths';
import { childrenOf, endOf } from './graph';
import { Sequence } from './sequence';

/** Every earlier node, the newest child first. */
const walk = (trace, first, parent = null) =>
  childrenOf(trace, parent)
    .filter((node) => node < first)
    .reverse()
    .flatMap((node) => [node, ...walk(trace, first, node)]);

test('the closest path is the newest of those that share most, as comparing with each finds it', () => {
  const property = fc.property(randomTrees(fc.array(fc.nat(1), { maxLength: 4 })), (trace) => {
    const idsTo = (node) => new Sequence(trace, node).tokenIds();
    const paths = new EarlierPaths(trace);
    for (let first = 1; first < trace.nodes.length; first++) {
      const last = trace.nodes[first + 1]?.parent === first ? first + 1 : first;
      const all = walk(trace, first).map((node) => ({ node, length: commonPrefixLength(idsTo(node), idsTo(last)) }));
      const most = Math.max(...all.map(({ length }) => length));
      const stopsThere = ({ node, length }) => length < endOf(trace, node) || !walk(trace, first, node).length;
      expect(paths.closestTo(first, last)).toEqual(all.find((each) => each.length === most && stopsThere(each)));
    }
  });
  fc.assert(property, { seed: 20, numRuns: 300 });
});
