import { readFile } from 'node:fs/promises';
import { basename } from 'node:path';
import * as z from 'zod/mini';
import { decode, jsonObject, wholeNumber } from '../../core/support/decode';
import { parseJson } from '../../core/support/json';
import { errorText } from '../../core/support/words';

/** A file is the length of its header in this many bytes, the header as JSON, and then the tensors' bytes. */
const LENGTH_BYTES = 8;
const ELEMENT_BYTES = { BF16: 2, F32: 4 };

const entrySchema = z.object({
  dtype: z.string(),
  shape: z.array(wholeNumber),
  data_offsets: z.tuple([wholeNumber, wholeNumber]),
});

/** A bfloat16 is the upper half of a float32, so nothing is rounded. */
function widen(bytes: Uint8Array): Uint8Array {
  // The copy is aligned, which the tensor's place in the file need not be.
  const halves = new Uint16Array(new Uint8Array(bytes).buffer);
  const wholes = new Uint32Array(halves.length);
  for (let i = 0; i < halves.length; i++) wholes[i] = (halves[i] as number) << 16;
  return new Uint8Array(wholes.buffer);
}

function tensorsIn(file: Buffer, shapes: Map<string, number[]>): Map<string, Uint8Array> {
  const start = file.length < LENGTH_BYTES ? Infinity : LENGTH_BYTES + Number(file.readBigUInt64LE());
  if (start > file.length) throw new Error('it does not start with a safetensors header');
  const header = decode(jsonObject, parseJson(file.toString('utf8', LENGTH_BYTES, start)), 'its header');
  const extra = Object.keys(header).find((name) => name !== '__metadata__' && !shapes.has(name));
  if (extra) throw new Error(`it has the tensor ${extra}, which the model would not use`);

  const tensors = new Map<string, Uint8Array>();
  for (const [name, expected] of shapes) {
    if (!header[name]) throw new Error(`it has no tensor ${name}`);
    const { dtype, shape, data_offsets } = decode(entrySchema, header[name], name);
    if (dtype !== 'BF16' && dtype !== 'F32') throw new Error(`${name} is stored as ${dtype}, not as BF16 or F32`);
    if (shape.join() !== expected.join())
      throw new Error(`${name} has the shape ${shape.join('×')}, not ${expected.join('×')}`);
    const bytes = file.subarray(start + data_offsets[0], start + data_offsets[1]);
    if (bytes.length !== shape.reduce((size, length) => size * length, ELEMENT_BYTES[dtype]))
      throw new Error(`the bytes of ${name} do not fit its shape; the file may be cut short`);
    tensors.set(name, dtype === 'BF16' ? widen(bytes) : bytes);
  }
  return tensors;
}

/** The bytes of each tensor, as float32. The file must hold exactly the tensors in `shapes`. */
export async function readSafetensors(path: string, shapes: Map<string, number[]>): Promise<Map<string, Uint8Array>> {
  const file = await readFile(path);
  try {
    return tensorsIn(file, shapes);
  } catch (error) {
    throw new Error(`${basename(path)}: ${errorText(error)}`);
  }
}
