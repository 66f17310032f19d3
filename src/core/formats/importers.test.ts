import fc from 'fast-check';
import { expect, test } from 'vitest';
import { traceOf } from '../../testing/inspection';
import { anthropicMessage, modelEvent, RECORDS, responsesObject } from '../../testing/records';
import { ShapeError } from '../support/decode';
import { setIn } from '../support/json';
import { describeTrace, summarise } from '../trace/summary';
import { IMPORTERS } from './importers';

test.each(Object.entries(RECORDS))('only its own importer claims a %s record', (id, record) => {
  expect(IMPORTERS.filter((importer) => importer.recognises(record)).map((importer) => importer.id)).toEqual([id]);
});

test.each([null, 3, [], {}, { ids: ['a'] }, { model: 'm', env_id: 'e' }, { trace_id: 't', branches: [] }])(
  'no importer claims %j',
  (record) => expect(IMPORTERS.filter((importer) => importer.recognises(record))).toEqual([]),
);

const pathsIn = (value) =>
  typeof value === 'object' && value !== null
    ? Object.entries(value).flatMap(([key, item]) => {
        const step = Array.isArray(value) ? Number(key) : key;
        return [[step], ...pathsIn(item).map((rest) => [step, ...rest])];
      })
    : [];

test('a damaged record is refused with a ShapeError, or gives traces whose columns fit their tokens', () => {
  const seeds = [
    ...Object.values(RECORDS),
    { request: { system: 'S', messages: [{ role: 'user', content: 'Q' }] }, response: anthropicMessage },
    { request: { input: responsesObject.output }, response: responsesObject },
  ];
  const junk = fc.oneof(
    fc.constantFrom(undefined, null, -1, 0, 1, 0.5, 2 ** 40, Infinity, '', 'constructor', [], {}, [null], [[0, 9]]),
    fc.jsonValue({ maxDepth: 2 }),
  );
  const damaged = fc
    .constantFrom(...seeds)
    .chain((seed) =>
      fc
        .array(fc.tuple(fc.constantFrom(...pathsIn(seed)), junk), { minLength: 1, maxLength: 3 })
        .map((changes) => changes.reduce((record, [path, value]) => setIn(record, path, value), seed)),
    );
  const property = fc.property(damaged, (record) => {
    let traces = [];
    try {
      traces = IMPORTERS.find((importer) => importer.recognises(record))?.read(record, 'line-1', [record]).traces ?? [];
    } catch (error) {
      expect(error).toBeInstanceOf(ShapeError);
    }
    for (const trace of traces) {
      expect(describeTrace(trace).turns).toBe(summarise(trace).turns);
      trace.nodes.forEach(({ parent, tokenIds, mask, isContent, values }, node) => {
        expect(parent ?? -1).toBeLessThan(node);
        const columns = [mask, isContent, ...Object.values(values)].filter(Boolean);
        expect(columns.map(({ length }) => length)).toEqual(columns.map(() => tokenIds.length));
      });
    }
  });
  fc.assert(property, { seed: 7, numRuns: 1500 });
});

// These would take minutes if each turn copied the graph, so the test's time limit is the check.
const TURNS = 20_000;
const repeated = (items) => Array.from({ length: TURNS }, () => items).flat();
const messages = repeated(RECORDS.conversation.messages.slice(0, 2));

test.each([
  ['conversation', { messages }],
  ['v0', { prompt: [], completion: messages, reward: 1 }],
  ['ATIF', { schema_version: 'ATIF-v1.7', steps: repeated([{ source: 'user' }, { source: 'agent' }]) }],
  ['minimal', { ids: repeated([1, 2]), mask: repeated([0, 1]), messages }],
])('a very long %s record is read', (_, record) => {
  expect(traceOf(record).nodes).toHaveLength(2 * TURNS);
});

test('an Inspect sample with 2,000 calls into one pool is read as one branch', () => {
  const events = Array.from({ length: 2000 }, (_, turn) => modelEvent('One', { input_refs: [[0, 2 * turn + 1]] }));
  const sample = { id: 1, epoch: 1, input: 'Q', message_pool: messages.slice(0, 4000), events };
  expect(summarise(traceOf(sample))).toMatchObject({ turns: 2000, forks: 0 });
});
