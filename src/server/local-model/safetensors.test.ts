import { expect, test } from 'vitest';
import { tempFolder } from '../../testing/processes';
import { readSafetensors } from './safetensors';

const SHAPES = new Map([
  ['a', [1, 2]],
  ['b', [1]],
]);
const HEADER = {
  __metadata__: { format: 'pt' },
  b: { dtype: 'F32', shape: [1], data_offsets: [0, 4] },
  a: { dtype: 'BF16', shape: [1, 2], data_offsets: [4, 8] },
};
/** π in 32 bits, then 1 and −2.5 in bfloat16. */
const DATA = Buffer.from('db0f4940803f20c0', 'hex');

function fileOf(header, data = DATA, padding = '') {
  const json = Buffer.from(JSON.stringify(header) + padding);
  const length = Buffer.alloc(8);
  length.writeUInt32LE(json.length);
  return Buffer.concat([length, json, data]);
}

const read = (file) => readSafetensors(`${tempFolder({ 'model.safetensors': file })}/model.safetensors`, SHAPES);

test.each(['', ' '])('tensors are found by name and given as float32, aligned or not', async (padding) => {
  const tensors = await read(fileOf(HEADER, DATA, padding));
  const numbers = (name) => [...new Float32Array(new Uint8Array(tensors.get(name)).buffer)];
  expect([numbers('a'), numbers('b')]).toEqual([[1, -2.5], [Math.fround(Math.PI)]]);
});

test.each([
  ['it does not start with a safetensors header', ''],
  ['it does not start with a safetensors header', 'version https://git-lfs.github.com/spec/v1'],
  ['it has no tensor b', fileOf({ ...HEADER, b: undefined })],
  ['it has the tensor lm_head.weight, which', fileOf({ ...HEADER, 'lm_head.weight': HEADER.a })],
  ['a has the shape 2×1, not 1×2', fileOf({ ...HEADER, a: { ...HEADER.a, shape: [2, 1] } })],
  ['a is stored as F16, not as BF16 or F32', fileOf({ ...HEADER, a: { ...HEADER.a, dtype: 'F16' } })],
  ['the bytes of a do not fit its shape', fileOf(HEADER, DATA.subarray(0, 6))],
])('a file is refused if %s', async (cause, file) => {
  await expect(read(file)).rejects.toThrow(`model.safetensors: ${cause}`);
});
