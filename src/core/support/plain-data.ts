// Carries over HTTP what `postMessage` carries between threads. The libraries for this either write typed arrays as
// text, or change keys and strings that users' records can hold.
import { fromUtf8, toUtf8 } from './bytes';
import { type JsonObject, setKey } from './json';
import { at } from './lists';

const TYPED_ARRAYS = [Uint8Array, Uint16Array, Int32Array, Float64Array];
const ALIGNMENT = 8;
const aligned = (offset: number) => Math.ceil(offset / ALIGNMENT) * ALIGNMENT;

/** What JSON cannot say is written as an object with this one key. */
const TAG = '$';
type Tagged =
  | ['undefined']
  | ['number', text: string]
  | ['again', position: number]
  | ['typed', type: number, offset: number, length: number]
  | ['map' | 'object', keysAndValues: unknown[]];

const tagged = (...value: Tagged) => ({ [TAG]: value });

/** The length of a JSON text, the text, and then the typed arrays as they lie in memory. */
export function encodePlainData(root: unknown): Uint8Array {
  const positions = new Map<object, number>();
  const columns: [offset: number, column: ArrayBufferView][] = [];
  let size = 0;

  function write(value: unknown): unknown {
    if (value === undefined) return tagged('undefined');
    if (typeof value === 'number' && Object.is(value, -0)) return tagged('number', '-0');
    if (typeof value === 'number' && !Number.isFinite(value)) return tagged('number', String(value));
    if (typeof value !== 'object' || value === null) return value;
    const known = positions.get(value);
    if (known !== undefined) return tagged('again', known);
    positions.set(value, positions.size);
    if (Array.isArray(value)) return Array.from(value, write);
    if (ArrayBuffer.isView(value)) return writeColumn(value);
    if (value instanceof Map) return tagged('map', [...value].flat().map(write));
    if (Object.hasOwn(value, TAG)) return tagged('object', Object.entries(value).flat().map(write));
    const copy: JsonObject = {};
    for (const key in value) setKey(copy, key, write((value as JsonObject)[key]));
    return copy;
  }

  function writeColumn(column: ArrayBufferView) {
    const type = TYPED_ARRAYS.findIndex((each) => column instanceof each);
    const offset = aligned(size);
    columns.push([offset, column]);
    size = offset + column.byteLength;
    return tagged('typed', type, offset, column.byteLength / at(TYPED_ARRAYS, type).BYTES_PER_ELEMENT);
  }

  const text = toUtf8(JSON.stringify(write(root)));
  const start = aligned(ALIGNMENT + text.length);
  const bytes = new Uint8Array(start + size);
  new DataView(bytes.buffer).setUint32(0, text.length);
  bytes.set(text, ALIGNMENT);
  for (const [offset, { buffer, byteOffset, byteLength }] of columns)
    bytes.set(new Uint8Array(buffer, byteOffset, byteLength), start + offset);
  return bytes;
}

/** The typed arrays that it gives are views of `buffer`. */
export function decodePlainData<T>(buffer: ArrayBuffer): T {
  const textLength = new DataView(buffer).getUint32(0);
  const start = aligned(ALIGNMENT + textLength);
  /** In the order in which they were written. */
  const objects: object[] = [];

  function read(value: unknown): unknown {
    if (typeof value !== 'object' || value === null) return value;
    if (TAG in value) return readTagged(value[TAG] as Tagged);
    objects.push(value);
    const holder = value as JsonObject;
    if (Array.isArray(value)) for (let key = 0; key < value.length; key++) value[key] = read(value[key]);
    else for (const key in holder) holder[key] = read(holder[key]);
    return value;
  }

  function readTagged(value: Tagged): unknown {
    if (value[0] === 'undefined') return undefined;
    if (value[0] === 'number') return Number(value[1]);
    if (value[0] === 'again') return at(objects, value[1]);
    if (value[0] === 'typed') {
      const column = new (at(TYPED_ARRAYS, value[1]))(buffer, start + value[2], value[3]);
      objects.push(column);
      return column;
    }
    const [kind, items] = value;
    const holder = kind === 'map' ? new Map<unknown, unknown>() : {};
    objects.push(holder);
    for (let item = 0; item < items.length; item += 2) {
      if (holder instanceof Map) holder.set(read(items[item]), read(items[item + 1]));
      else setKey<unknown>(holder, String(items[item]), read(items[item + 1]));
    }
    return holder;
  }

  return read(JSON.parse(fromUtf8(new Uint8Array(buffer, ALIGNMENT, textLength)))) as T;
}
