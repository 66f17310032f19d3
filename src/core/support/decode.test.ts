import { expect, test } from 'vitest';
import * as z from 'zod/mini';
import { decode } from './decode';

const name = z.string().check(z.regex(/^\w+$/, { error: 'a name of letters' }));
const level = z.enum(['off', 'warning', 'error']);
const pathOrValues = z.union([z.string(), z.strictObject({ top_p: z.optional(z.number().check(z.lte(1))) })]);

test.each([
  [name, 7, 'x: expected a string, found 7'],
  [z.object({ n: z.int() }), { n: null }, 'x.n: expected a number, found null'],
  [z.object({ n: z.int() }), {}, 'x.n: expected a number, found nothing'],
  [name, 'sk secret', 'x: expected a name of letters'],
  [z.number(), 'sk-secret', 'x: expected a number, found a string'],
  [level, 'warn', 'x: expected "off", "warning" or "error", found "warn"'],
  [level, `sk-${'s'.repeat(40)}`, 'x: expected "off", "warning" or "error", found a string'],
  [z.number().check(z.gt(0)), 0, 'x: expected more than 0, found 0'],
  [z.number().check(z.gte(0)), -1, 'x: expected at least 0, found -1'],
  [z.array(z.int()).check(z.minLength(2)), [5], 'x: expected a length of at least 2, found 1'],
  [z.string().check(z.maxLength(3)), 'abcd', 'x: expected a length of at most 3, found 4'],
  [z.tuple([z.int()]), 1, 'x: expected an array, found 1'],
  [pathOrValues, 3, 'x: expected a string or an object, found 3'],
  [pathOrValues, { top_p: 95 }, 'x.top_p: expected at most 1, found 95'],
  [pathOrValues, { topP: 1 }, 'x: unknown key "topP"'],
])('a refusal says what is wrong, and repeats no text that could be a key: %#', (schema, value, message) => {
  expect(() => decode(schema, value, 'x')).toThrow(expect.objectContaining({ message }));
});
