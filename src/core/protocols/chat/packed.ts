import * as z from 'zod/mini';
import { fromUtf8, sameItems } from '../../support/bytes';
import { decode, decodeBase64, maybe, wholeNumber } from '../../support/decode';
import { ShapeError } from '../../support/shape-error';
import { count, integer } from '../../support/words';

const READERS = {
  float32: { size: 4, read: (view: DataView, at: number) => view.getFloat32(at, true) },
  int32: { size: 4, read: (view: DataView, at: number) => view.getInt32(at, true) },
  uint16: { size: 2, read: (view: DataView, at: number) => view.getUint16(at, true) },
  uint8: { size: 1, read: (view: DataView, at: number) => view.getUint8(at) },
};
type Dtype = keyof typeof READERS;

export interface PackedArray {
  shape: number[];
  values: Float64Array;
}

const packedSchema = z.object({ data: z.string(), shape: z.array(wholeNumber), dtype: maybe(z.string()) });

/** The shape is checked against the bytes that are really there before anything is allocated from it. */
function unpack(
  bytes: Uint8Array,
  shape: number[],
  dtype: string | undefined,
  allowed: Dtype[],
  path: string,
): PackedArray {
  const known = allowed.find((name) => name === dtype);
  if (!known) throw new ShapeError(path, `the dtype is ${dtype ?? 'missing'}, but must be ${allowed.join(' or ')}`);
  const { size, read } = READERS[known];
  const length = shape.reduce((product, side) => product * side, 1);
  if (length * size !== bytes.length) {
    const needs = `shape [${shape.join(', ')}] of ${known} needs ${integer(length * size)} bytes`;
    throw new ShapeError(path, `${needs}, but the data has ${count(bytes.length, 'byte')}`);
  }
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const values = new Float64Array(length);
  for (let i = 0; i < length; i++) values[i] = read(view, i * size);
  return { shape, values };
}

/** Reads `{data, shape, dtype}`. The first of `allowed` is the dtype when none is given. */
export function readPacked(value: unknown, allowed: Dtype[], path: string): PackedArray {
  const { data, shape, dtype } = decode(packedSchema, value, path);
  return unpack(decodeBase64(data, path), shape, dtype ?? allowed[0], allowed, path);
}

const NPY_MAGIC = [0x93, 0x4e, 0x55, 0x4d, 0x50, 0x59];
const NPY_DTYPES: Record<string, Dtype> = { '|u1': 'uint8', '<u1': 'uint8', '<u2': 'uint16', '<i4': 'int32' };

/** Reads the base64 of a NumPy `.npy` file. Its header is a Python literal, which is matched and never evaluated. */
export function readNpy(text: string, allowed: Dtype[], path: string): PackedArray {
  const bytes = decodeBase64(text, path);
  if (bytes.length < 12 || !sameItems(bytes.subarray(0, 6), NPY_MAGIC)) throw new ShapeError(path, 'not a .npy file');
  const view = new DataView(bytes.buffer);
  const headerStart = bytes[6] === 1 ? 10 : 12;
  const dataStart = headerStart + (bytes[6] === 1 ? view.getUint16(8, true) : view.getUint32(8, true));
  const header = fromUtf8(bytes.subarray(headerStart, Math.min(dataStart, 4096)));
  const descr = /'descr':\s*'([^']*)'/.exec(header)?.[1];
  const shape = /'shape':\s*\(([\d,\s]*)\)/.exec(header)?.[1];
  if (descr === undefined || shape === undefined || dataStart > bytes.length) {
    throw new ShapeError(path, 'the .npy header is damaged');
  }
  if (/'fortran_order':\s*True/.test(header)) throw new ShapeError(path, 'the .npy array is not in row-major order');
  return unpack(
    bytes.subarray(dataStart),
    (shape.match(/\d+/g) ?? []).map(Number),
    NPY_DTYPES[descr] ?? descr,
    allowed,
    path,
  );
}
