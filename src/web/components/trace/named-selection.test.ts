import { expect, test } from 'vitest';
import { parseUrl } from '../../../core/links/url-schema';
import { Sequence } from '../../../core/trace/sequence';
import { exampleTrace } from '../../../testing/fixtures';
import { branchOf, outOfRange, selectionIn } from './named-selection';

const trace = exampleTrace('bpe_drift');
const length = trace.nodes[2].tokenIds.length;
const branchLength = Sequence.ofBranch(trace, 0).length;

function opened(query, own = trace) {
  const { params } = parseUrl(`/trace/a?${query}`);
  const branch = branchOf(own, params);
  return selectionIn(Sequence.ofBranch(own, branch), branch, params);
}

test.each([
  [`node=2&offset=${length}`, `offset ${length}, but node 2 ends at offset ${length - 1}.`],
  ['node=10', 'node 10, but this trace ends at node 9.'],
  ['branch=9&node=2', 'branch 9, but this trace ends'],
  ['branch=9', 'branch 9, but this trace ends'],
  [`node=2&from=${branchLength}`, `position ${branchLength}, but branch 0 ends at position ${branchLength - 1}.`],
  ['node=2&offset=-1', 'offset is not a whole number'],
  ['node=two', 'node is not a whole number'],
  ['offset=3', 'not the node'],
])('?%s says what is missing and selects nothing', (query, words) => {
  const { missing, span, position, range } = opened(query);
  expect(missing).toContain(words);
  expect([span, position, range]).toEqual([undefined, undefined, undefined]);
});

test('the last token of a node, and of a branch, are in range', () => {
  const { missing, span, range } = opened(`node=2&offset=${length - 1}&from=${branchLength - 1}`);
  expect(missing).toBeUndefined();
  expect(range).toEqual({ start: span.end - 1, end: branchLength });
});

test('a message without tokens can be selected, but no token of it', () => {
  const textOnly = exampleTrace('eval_no_token_ids');
  expect(opened('node=1&offset=0', textOnly).span.nodeId).toBe(1);
  expect(opened('node=1&offset=1', textOnly).missing).toContain('node 1 has none');
});

test('a link to a finding selects nothing until its token is known', () => {
  expect(opened('').position).toBeDefined();
  expect(opened('finding=mask-shifted').position).toBeUndefined();
});

test('a frame past the end is named', () => {
  expect(outOfRange('frame', 4, 'this call', 5)).toBeUndefined();
  expect(outOfRange('frame', 5, 'this call', 5)).toBe('The link names frame 5, but this call ends at frame 4.');
});
