import fc from 'fast-check';
import { expect, test } from 'vitest';
import { traceOf } from '../../testing/inspection';
import { anthropicMessage, modelEvent, RECORDS, responsesObject } from '../../testing/records';
import { setIn } from '../support/json';
import { ShapeError } from '../support/shape-error';
import { describeTrace, summarise } from '../trace/summary';
import { IMPORTERS } from './importers';

test.each(Object.entries(RECORDS))('only its own importer claims a %s record', (id, record) => {
  const [first, ...later] = IMPORTERS.filter((importer) => importer.recognises(record)).map((importer) => importer.id);
  // Any list of messages is a conversation, so there the order decides.
  expect([first, ...later.filter((other) => other !== 'conversation')]).toEqual([id]);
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

const repeated = (turns, items) => Array.from({ length: turns }, () => items).flat();
const messagesOf = (turns) => repeated(turns, RECORDS.conversation.messages.slice(0, 2));

const LONG_RECORDS = [
  ['conversation', (turns) => ({ messages: messagesOf(turns) })],
  ['v0', (turns) => ({ prompt: [], completion: messagesOf(turns), reward: 1 })],
  [
    'ATIF',
    (turns) => ({ schema_version: 'ATIF-v1.7', steps: repeated(turns, [{ source: 'user' }, { source: 'agent' }]) }),
  ],
  [
    'minimal',
    (turns) => ({ ids: repeated(turns, [1, 2]), mask: repeated(turns, [0, 1]), messages: messagesOf(turns) }),
  ],
];

/** How many items `work` passes over or copies with the methods of arrays. */
function arrayWork(work) {
  const methods = [Symbol.iterator, 'concat', 'filter', 'flatMap', 'forEach', 'map', 'reduce', 'slice', 'with'];
  const originals = methods.map((name) => Array.prototype[name]);
  let items = 0;
  for (let each = 0; each < methods.length; each++) {
    Array.prototype[methods[each]] = function (...args) {
      const result = originals[each].apply(this, args);
      items += methods[each] === 'slice' ? result.length : this.length;
      return result;
    };
  }
  try {
    work();
  } finally {
    for (let each = 0; each < methods.length; each++) Array.prototype[methods[each]] = originals[each];
  }
  return items;
}

test.each(LONG_RECORDS)('a very long %s record is read', (_, recordOf) => {
  expect(traceOf(recordOf(20_000)).nodes).toHaveLength(40_000);
});

const inspectSampleOf = (turns) => ({
  id: 1,
  epoch: 1,
  input: 'Q',
  message_pool: messagesOf(turns),
  events: Array.from({ length: turns }, (_, turn) => modelEvent('One', { input_refs: [[0, 2 * turn + 1]] })),
});

test('an Inspect sample with 2,000 calls into one pool is read as one branch', () => {
  expect(summarise(traceOf(inspectSampleOf(2000)))).toMatchObject({ turns: 2000, forks: 0 });
});

// Copying the graph at each turn would make it four times the work.
test.each(LONG_RECORDS)('a %s record with twice the turns takes twice the work', (_, recordOf) => {
  const [short, long] = [recordOf(200), recordOf(400)].map((record) => arrayWork(() => traceOf(record)));
  expect(long / short).toBeGreaterThan(1.5);
  expect(long / short).toBeLessThan(2.2);
});
