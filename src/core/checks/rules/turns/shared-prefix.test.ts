import fc from 'fast-check';
import { expect, test } from 'vitest';
import { qwen3 } from '../../../../testing/fixtures';
import { randomTrees } from '../../../../testing/random-trees';
import { graphOf, pathTo } from '../../../trace/graph';
import { RuleInput } from '../../rule-input';
import { joinFaults } from './joins';

const [START, END, NEWLINE] = [151644, 151645, 198];
const HEADERS = [872, 77091, 8948].map((role) => [START, role, NEWLINE]);
const WORDS = Array.from({ length: 18 }, (_, step) => 500 + step);
const pieces = fc.array(fc.constantFrom(...HEADERS, [END, NEWLINE], [END], [START], [500], WORDS), { maxLength: 5 });

const faultsIn = (trace) => joinFaults(new RuleInput(trace, { vocabulary: qwen3() }));

test('branches that share their first turns have the faults that each has alone', () => {
  let found = 0;
  const property = fc.property(randomTrees(pieces.map((all) => all.flat())), (trace) => {
    const alone = graphOf(trace).leaves.flatMap((leaf) => {
      const path = pathTo(trace, leaf);
      const nodes = path.map((id, step) => ({ ...trace.nodes[id], parent: step ? step - 1 : null }));
      return faultsIn({ ...trace, nodes }).map((fault) => ({
        ...fault,
        node: path[fault.node],
        reply: path[fault.reply],
      }));
    });
    const isFirstThere = (fault) =>
      alone.find(({ node, offset }) => node === fault.node && offset === fault.offset) === fault;
    expect(faultsIn(trace)).toEqual(alone.filter(isFirstThere));
    found += alone.length;
  });
  fc.assert(property, { seed: 20, numRuns: 300 });
  expect(found).toBeGreaterThan(500);
});
