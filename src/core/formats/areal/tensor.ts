import * as z from 'zod/mini';
import { decode, decodeBase64, wholeNumber } from '../../support/decode';
import { ShapeError } from '../../support/shape-error';
import { count, integer } from '../../support/words';

const DTYPES = new Map<string, [size: number, read: (view: DataView, at: number) => number]>([
  ['torch.int64', [8, (view, at) => Number(view.getBigInt64(at, true))]],
  ['torch.int32', [4, (view, at) => view.getInt32(at, true)]],
  ['torch.float64', [8, (view, at) => view.getFloat64(at, true)]],
  ['torch.float32', [4, (view, at) => view.getFloat32(at, true)]],
  ['torch.uint8', [1, (view, at) => view.getUint8(at)]],
  ['torch.bool', [1, (view, at) => view.getUint8(at)]],
]);

const tensorSchema = z.object({ data: z.string(), shape: z.array(wholeNumber), dtype: z.string() });

/** Reads a tensor of shape [L] or [1, L]. The shape is checked against the bytes before anything is allocated from it. */
export function readTensorRow(value: unknown, path: string): number[] {
  const { data, shape, dtype } = decode(tensorSchema, value, path);
  const [size, read] = DTYPES.get(dtype) ?? [];
  if (!size || !read) throw new ShapeError(path, `the dtype is ${dtype}, but must be ${[...DTYPES.keys()].join(', ')}`);
  const described = `shape [${shape.join(', ')}] of ${dtype}`;
  if (shape.slice(0, -1).some((side) => side !== 1)) throw new ShapeError(path, `${described} is not one row`);
  const length = shape.at(-1) ?? 1;
  const bytes = decodeBase64(data, path);
  if (length * size !== bytes.length) {
    throw new ShapeError(
      path,
      `${described} needs ${integer(length * size)} bytes, not ${count(bytes.length, 'byte')}`,
    );
  }
  const view = new DataView(bytes.buffer);
  return Array.from({ length }, (_, position) => read(view, position * size));
}
