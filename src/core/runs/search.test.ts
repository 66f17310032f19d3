import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { exampleTrace, indexOf, memorySource, PLANTED_RUN, qwen3, read } from '../../testing/fixtures';
import { jsonLines, makeEpisode } from '../../testing/generate';
import { fromUtf8 } from '../support/bytes';
import { findInTrace } from '../text/find';
import { Sequence } from '../trace/sequence';
import { describeTrace } from '../trace/summary';
import { loadTrace } from './load-trace';
import { RunIndex } from './run-index';

const MODEL = 'Qwen/Qwen3-8B';
const [THINK, IM_END, HELLO, WORLD, NEWLINE] = [151667, 151645, 9707, 1879, 198];
const node = (parent, ids, content = '') => ({
  parent,
  message: { role: parent === undefined ? 'user' : 'assistant', content },
  sampled: parent !== undefined,
  token_ids: ids,
  mask: ids.map(() => parent !== undefined),
  logprobs: parent === undefined ? [] : ids.map(() => -1),
});
const idsOnly = makeEpisode('ids', [
  node(undefined, [NEWLINE, HELLO]),
  node(0, [NEWLINE, IM_END]),
  node(0, [WORLD, THINK, HELLO, IM_END]),
]);

async function search(run, query, tokenizer) {
  const found = { hits: [], unsearched: [] };
  for (let page = { next: 0 }; page.next !== null; ) {
    page = await run.search(query, '', page.next, tokenizer);
    found.hits.push(...page.hits);
    found.unsearched.push(...page.unsearched);
  }
  return found;
}

test.each([0, 17 * 2 ** 20])('ids are searched as their text, on every branch, beside %i other bytes', async (size) => {
  const run = await indexOf(jsonLines([{ ...makeEpisode('bulk', []), note: 'x'.repeat(size) }, idsOnly]));
  expect(await search(run, 'hello')).toEqual({
    hits: [],
    unsearched: [{ trace: 'ids', cause: `there is no tokenizer for ${MODEL}, so only message text was searched` }],
  });
  expect(await search(run, `#${HELLO} ${WORLD}`)).toMatchObject({ hits: [{ node: 0, offset: 1 }], unsearched: [] });
  await run.lendTokenizer('key', MODEL, qwen3().table);
  expect(await search(run, 'LO wor', 'key')).toMatchObject({
    hits: [{ trace: 'ids', branch: 1, node: 0, offset: 1, lastPosition: 2, match: 'lo wor' }],
    unsearched: [],
  });
  expect((await search(run, '<think>', 'key')).hits).toMatchObject([{ node: 2, offset: 1 }]);
  expect((await search(run, '<|im_end|>', 'key')).hits).toMatchObject([{ offset: 1 }, { offset: 3 }]);
});

test('a hit opens on the text that it shows, in the case that was typed', async () => {
  const run = await indexOf(readFileSync(`${PLANTED_RUN}/traces.jsonl`));
  await run.lendTokenizer('key', (await run.info()).tokenizer, qwen3().table);
  const { hits } = await search(run, 'The shop', 'key');
  expect(hits.some(({ match }) => match === 'The shop')).toBe(true);
  for (const hit of hits.filter(({ offset }) => offset !== undefined)) {
    const sequence = Sequence.ofBranch(loadTrace(await run.record(hit.trace), hit.trace), hit.branch);
    const ids = sequence.tokenIds(sequence.positionOf(hit), hit.lastPosition + 1);
    expect(fromUtf8(qwen3().decode(ids)).trim()).toBe(hit.match);
  }
  const both = read(makeEpisode('t', [node(undefined, [], 'the shop. The shop, issue #12')]));
  expect(findInTrace(both.traces[0], '#12')).toMatchObject([{ node: 0, ends: [] }]);
  const plain = await indexOf(jsonLines([makeEpisode('t', [node(undefined, [], 'the shop. The shop')])]));
  expect((await search(plain, 'The shop')).hits).toMatchObject([{ before: 'the shop. ', count: 2 }]);
});

test('a record that can no longer be read is reported', async () => {
  const source = memorySource(jsonLines([idsOnly]));
  const run = new RunIndex('run', { name: 'run', traces: [source], configs: [] }, {}, false);
  await run.ready();
  (await source.read(0, source.size)).fill(0x7b);
  expect((await search(run, '#1')).unsearched).toEqual([{ trace: 'ids', cause: 'the record could not be read' }]);
});

test('any stretch of any branch is found', () => {
  const trace = exampleTrace('reasoning_dropped');
  const property = fc.property(fc.nat(1), fc.nat(), fc.integer({ min: 1, max: 40 }), (branch, place, length) => {
    const sequence = Sequence.ofBranch(trace, branch);
    const start = place % sequence.length;
    const text = fromUtf8(qwen3().decode(sequence.tokenIds(start, start + length)));
    fc.pre(!text.includes('\ufffd'));
    const covers = (match) =>
      sequence.positionOf(match) < start + length &&
      match.ends.some((end) => sequence.spanOf(end.node) && end.position >= start);
    expect(findInTrace(trace, text, qwen3()).some(covers)).toBe(true);
  });
  fc.assert(property, { seed: 14, numRuns: 300 });
});

test('a reply with only ids is decoded and labelled, and an empty one stays empty', () => {
  const replyOf = (episode, vocabulary) => describeTrace(read(episode).traces[0], vocabulary).reply;
  expect(replyOf(idsOnly, qwen3())).toMatchObject({ text: ' world<think>Hello', decoded: true });
  expect(replyOf(idsOnly)).toMatchObject({ text: '', decoded: false });
  const empty = makeEpisode('t', idsOnly.traces[0].nodes.slice(0, 2));
  expect(replyOf(empty, qwen3())).toEqual({ text: '', reasoning: null, toolCalls: [], finishReason: null });
});
