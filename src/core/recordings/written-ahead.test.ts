import fc from 'fast-check';
import { expect, test } from 'vitest';
import { chunk, sse } from '../../testing/captures';
import { ExchangeReader } from '../protocols/exchange';
import { toUtf8 } from '../support/bytes';
import { lineOf } from './recorded-trace';
import { WrittenAhead } from './written-ahead';

const KEY = 'sk-a-long-secret-key';
const redact = (text) => text.replaceAll(KEY, '(hidden)');
const frameOf = (step) =>
  chunk({ content: `é😀 "${step}" ${KEY}` }, {}, step % 50 ? {} : { prompt_token_ids: [1, step] });

test.each([300, 5000])(
  'the line of %i frames is the same when its start was written ahead, wherever reads end',
  (frames) => {
    const body = toUtf8(sse(...Array.from({ length: frames }, (_, step) => frameOf(step)), '[DONE]'));
    const property = fc.property(fc.integer({ min: 50, max: 20_000 }), fc.boolean(), (size, dropsFrameText) => {
      const proxy = { upstream: 'u', attempt: 1, bridged: false, added: [], notes: [] };
      const reader = new ExchangeReader({ protocol: 'chat', request: {}, proxy }, { dropsFrameText });
      const ahead = new WrittenAhead();
      for (let start = 0; start < body.length; start += size) {
        const bytes = body.subarray(start, start + size);
        reader.push(bytes);
        ahead.advance(reader.exchange, bytes.length, redact);
      }
      const call = { exchange: reader.exchange, request: '{}', turns: [], redact };
      const line = JSON.stringify(lineOf('t', 0, { ...call, ahead }));
      expect(ahead.bytes).toBeGreaterThan(8000);
      expect(line).not.toContain(KEY);
      expect(line === JSON.stringify(lineOf('t', 0, call))).toBe(true);
    });
    fc.assert(property, { seed: 20, numRuns: 8 });
  },
);
