import fc from 'fast-check';
import { emptyTrace } from '../core/trace/trace';

/** Traces of any shape, whose nodes take their ids from the arbitrary `ids`. */
export const randomTrees = (ids) =>
  fc
    .array(fc.record({ up: fc.constantFrom(0, 0, 0, 1, 1, 2, 3, 9), ids, sampled: fc.boolean(), header: fc.nat(3) }), {
      minLength: 1,
      maxLength: 20,
      size: 'max',
    })
    .map((nodes) => ({
      ...emptyTrace('tree'),
      nodes: nodes.map(({ up, ids, sampled, header }, id) => ({
        parent: id > up ? id - 1 - up : null,
        sampled,
        message: { role: sampled ? 'assistant' : 'user', content: '' },
        tokenIds: Int32Array.from(ids),
        mask: Uint8Array.from(ids, (_id, offset) => Number(sampled && offset >= header)),
        values: {},
      })),
    }));
