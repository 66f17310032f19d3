import { fromByteString } from '../../../support/bytes';
import { viewOf } from '../source';
import { type Composite, isKind, type Pickled, textOf } from './parse';

type ReadElement = (view: DataView, position: number, isLittleEndian: boolean) => number | bigint | boolean;

const scratch = new DataView(new ArrayBuffer(4));

function fromBfloat16(bits: number): number {
  scratch.setUint32(0, bits << 16);
  return scratch.getFloat32(0);
}

function fromFloat16(bits: number): number {
  const exponent = (bits >> 10) & 31;
  const fraction = (bits & 1023) / 1024;
  const finite = exponent ? 2 ** (exponent - 15) * (1 + fraction) : 2 ** -14 * fraction;
  return (bits >> 15 ? -1 : 1) * (exponent < 31 ? finite : fraction ? Number.NaN : Infinity);
}

/** PyTorch's name, its storage class, NumPy's code, and the size in bytes. */
const DTYPES: [name: string, storage: string, code: string, size: number, read: ReadElement][] = [
  ['bool', 'Bool', 'b1', 1, (view, at) => view.getUint8(at) !== 0],
  ['uint8', 'Byte', 'u1', 1, (view, at) => view.getUint8(at)],
  ['int8', 'Char', 'i1', 1, (view, at) => view.getInt8(at)],
  ['uint16', '-', 'u2', 2, (view, at, little) => view.getUint16(at, little)],
  ['int16', 'Short', 'i2', 2, (view, at, little) => view.getInt16(at, little)],
  ['uint32', '-', 'u4', 4, (view, at, little) => view.getUint32(at, little)],
  ['int32', 'Int', 'i4', 4, (view, at, little) => view.getInt32(at, little)],
  ['uint64', '-', 'u8', 8, (view, at, little) => view.getBigUint64(at, little)],
  ['int64', 'Long', 'i8', 8, (view, at, little) => view.getBigInt64(at, little)],
  ['bfloat16', 'BFloat16', '-', 2, (view, at, little) => fromBfloat16(view.getUint16(at, little))],
  ['float16', 'Half', 'f2', 2, (view, at, little) => fromFloat16(view.getUint16(at, little))],
  ['float32', 'Float', 'f4', 4, (view, at, little) => view.getFloat32(at, little)],
  ['float64', 'Double', 'f8', 8, (view, at, little) => view.getFloat64(at, little)],
];

/** A tensor or a NumPy array. Its strides and offset count elements. */
export interface NumberArray {
  dtype: (typeof DTYPES)[number];
  shape: number[];
  strides: number[];
  offset: number;
  isLittleEndian: boolean;
  /** The key of a storage in the archive, or a way to bytes within the pickle. */
  data: string | (() => Uint8Array | undefined);
}

const MAX_DIMENSIONS = 16;
const LONGEST_TUPLE = 16;

const tupleOf = (value: Pickled | undefined) =>
  isKind(value, 'list') && value.items && value.items.length <= LONGEST_TUPLE ? value.items : [];
const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && Number(value) >= 0;

function countsOf(value: Pickled | undefined): number[] | undefined {
  const items = isKind(value, 'list') ? (value.items ?? []) : undefined;
  return items && items.length <= MAX_DIMENSIONS && items.every(isCount) ? items : undefined;
}

export const product = (sizes: number[]) => sizes.reduce((total, size) => total * size, 1);

/** Protocol 2 has no bytes, so Python spells them as a call that encodes a text. */
export function isBytes(value: Pickled | undefined): boolean {
  return (
    isKind(value, 'bytes') || (isKind(value, 'call') && /^(_codecs\.encode|__builtin__\.bytes)$/.test(value.name ?? ''))
  );
}

function bytesOf(value: Pickled | undefined): Uint8Array | undefined {
  if (isKind(value, 'bytes')) return value.bytes;
  return isKind(value, 'call') && isBytes(value) ? fromByteString(textOf(tupleOf(value.args)[0]) ?? '') : undefined;
}

function tensorOf({ name, args }: Composite, isLittleEndian: boolean): NumberArray | undefined {
  const [storage, offset, sizes, steps, , , ...rest] = tupleOf(args);
  const [, storageClass, key] = isKind(storage, 'persistent') ? tupleOf(storage.args) : [];
  const type = name?.endsWith('v3') ? rest.shift() : storageClass;
  const typeName = isKind(type, 'name') ? type.name : undefined;
  const dtype = DTYPES.find(([own, held]) => typeName === `torch.${own}` || typeName === `torch.${held}Storage`);
  const [shape, strides] = [countsOf(sizes), countsOf(steps)];
  // What is left marks a view whose values are the negatives or conjugates of those stored.
  if (!dtype || !shape || strides?.length !== shape.length || !isCount(offset) || rest.length) return undefined;
  return typeof key === 'string' ? { dtype, shape, strides, offset, isLittleEndian, data: key } : undefined;
}

function ndarrayOf(type?: Pickled, data?: Pickled, sizes?: Pickled, isFortran = false): NumberArray | undefined {
  const shape = countsOf(sizes);
  if (!isKind(type, 'call') || !shape) return undefined;
  const dtype = DTYPES.find(([, , code]) => code === tupleOf(type.args)[0]);
  const strides = shape.map((_, axis) => product(isFortran ? shape.slice(0, axis) : shape.slice(axis + 1)));
  const isLittleEndian = tupleOf(type.state)[1] !== '>';
  return dtype && { dtype, shape, strides, offset: 0, isLittleEndian, data: () => bytesOf(data) };
}

/** Undefined for any other call, and for an array of something other than real numbers. */
export function arrayOf(call: Composite, isLittleEndian: boolean): NumberArray | undefined {
  const args = tupleOf(call.args);
  switch (call.name?.replace('numpy._core', 'numpy.core')) {
    case 'torch._utils._rebuild_tensor_v2':
    case 'torch._utils._rebuild_tensor_v3':
      return tensorOf(call, isLittleEndian);
    case 'torch._utils._rebuild_parameter':
      return isKind(args[0], 'call') ? tensorOf(args[0], isLittleEndian) : undefined;
    case 'numpy.core.multiarray._reconstruct': {
      const [, shape, dtype, isFortran, data] = tupleOf(call.state);
      return ndarrayOf(dtype, data, shape, isFortran === true);
    }
    case 'numpy.core.numeric._frombuffer':
      return args[3] === 'K' ? undefined : ndarrayOf(args[1], args[0], args[2], args[3] === 'F');
    case 'numpy.core.multiarray.scalar':
      return ndarrayOf(args[0], args[1], { kind: 'list' });
    default:
      return undefined;
  }
}

/** The bytes of its storage that an array covers. */
export function rangeOf({ dtype: [, , , size], shape, strides, offset }: NumberArray): [number, number] {
  if (shape.includes(0)) return [0, 0];
  const last = shape.reduce((total, length, axis) => total + (length - 1) * (strides[axis] ?? 0), offset);
  return [offset * size, (last + 1) * size];
}

/** As nested lists in Python's JSON. `bytes` are those of `rangeOf`. */
export function arrayJson({ dtype, shape, strides, isLittleEndian }: NumberArray, bytes: Uint8Array): string {
  const [, , , size, read] = dtype;
  const view = viewOf(bytes);
  const write = (axis: number, element: number): string => {
    const [length, stride = 0] = [shape[axis], strides[axis]];
    if (length === undefined) return String(read(view, element * size, isLittleEndian));
    return `[${Array.from({ length }, (_, index) => write(axis + 1, element + index * stride)).join()}]`;
  };
  return write(0, 0);
}
