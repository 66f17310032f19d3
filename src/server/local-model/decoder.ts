import { availableParallelism } from 'node:os';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { env, InferenceSession, Tensor } from 'onnxruntime-web';
import { commonPrefixLength } from '../../core/support/bytes';
import { at, sum } from '../../core/support/lists';
import { errorText } from '../../core/support/words';

/** A prompt is run in pieces this long, which bounds the logits in memory and the wait for a cancel. */
const CHUNK = 32;
const MOST_THREADS = 4;
/** The runtime copies the cache in and out on every step. */
const LARGEST_CACHE_BYTES = 512 * 2 ** 20;
const PAST = 'past_key_values.';
const OTHER_INPUTS = ['input_ids', 'attention_mask', 'position_ids'];

/** An ONNX graph and the files of weights that it names. Errors call it `name`. */
export interface Graph {
  name: string;
  bytes: Uint8Array;
  externalData: { path: string; data: Uint8Array }[];
}

/** What the model has read so far, and its logits for the next token. */
export interface State {
  length: number;
  cache: Record<string, Tensor>;
  logits: Float32Array;
}

/** The runtime's threads spin while they wait for each other, so on a busy machine fewer are faster. */
function threadCount(): number {
  const asked = process.env.OMP_NUM_THREADS;
  if (!asked) return Math.min(MOST_THREADS, availableParallelism());
  // OpenMP allows a list, whose first entry is the outer level.
  const count = /^\s*([1-9]\d*)\s*(,|$)/.exec(asked)?.[1];
  if (!count) throw new Error(`OMP_NUM_THREADS must be a whole number from 1, not "${asked}"`);
  return Math.min(Number(count), availableParallelism());
}

const int64 = (values: number[]) => new Tensor('int64', BigInt64Array.from(values, BigInt), [1, values.length]);

/** The first `length` positions of a `[1, heads, positions, size]` tensor. */
function shortened({ data, dims }: Tensor, length: number): Tensor {
  const [, heads = 0, positions = 0, size = 0] = dims;
  const kept = new Float32Array(heads * length * size);
  for (let head = 0; head < heads; head++)
    kept.set(
      (data as Float32Array).subarray(head * positions * size, (head * positions + length) * size),
      head * length * size,
    );
  return new Tensor('float32', kept, [1, heads, length, size]);
}

/** A causal language model in ONNX Runtime, with its KV cache. */
export class Decoder {
  readonly longestContext: number;
  private last: { ids: number[]; state: State };

  private constructor(
    private readonly session: InferenceSession,
    private readonly empty: State,
  ) {
    this.last = { ids: [], state: empty };
    const bytesPerToken = sum(Object.values(empty.cache), ({ dims }) => 4 * at(dims, 1) * at(dims, 3));
    this.longestContext = Math.floor(LARGEST_CACHE_BYTES / bytesPerToken);
  }

  /** `heads` and `headSize` are the config's, for graphs that leave those dimensions open. */
  static async load({ name: graph, bytes, externalData }: Graph, heads: number, headSize: number): Promise<Decoder> {
    env.wasm.numThreads = threadCount();
    env.logLevel = 'fatal';
    const session = await InferenceSession.create(bytes, {
      externalData,
      logSeverityLevel: 4,
    }).catch((error: unknown) => {
      throw new Error(`${graph} cannot be loaded (${typeof error === 'number' ? 'out of memory' : errorText(error)})`);
    });

    const cache: State['cache'] = {};
    for (const input of session.inputMetadata.filter(({ name }) => !OTHER_INPUTS.includes(name))) {
      if (!input.name.startsWith(PAST))
        throw new Error(`${graph} has the input "${input.name}", so it is not a plain text decoder`);
      if (!input.isTensor || input.type !== 'float32')
        throw new Error(
          `${graph} computes in 16 bits, which WebAssembly lacks. Choose a file without "f16" in its name`,
        );
      const fixed = (axis: number, otherwise: number) => Number(input.shape[axis]) || otherwise;
      cache[input.name] = new Tensor('float32', new Float32Array(), [1, fixed(1, heads), 0, fixed(3, headSize)]);
    }
    if (!Object.keys(cache).length || !session.outputNames.includes('logits'))
      throw new Error(
        `${graph} is not a text decoder with a KV cache. Export it for the task text-generation-with-past`,
      );
    return new Decoder(session, { length: 0, cache, logits: new Float32Array() });
  }

  /**
   * Reads a prompt. Only whole chunks of the last prompt are reused, so the arithmetic is the same whatever came
   * before, and a seed reproduces. `onLogits` gets the prediction after each position, and turns reuse off.
   */
  async read(
    ids: number[],
    signal: AbortSignal,
    onLogits?: (logits: Float32Array, position: number) => void,
  ): Promise<State> {
    const shared = onLogits ? 0 : commonPrefixLength(ids, this.last.ids);
    if (shared === ids.length && shared === this.last.ids.length) return this.last.state;
    const length = CHUNK * Math.floor(Math.min(shared, ids.length - 1) / CHUNK);
    const cache = Object.entries(this.last.state.cache).map(([name, tensor]) => [name, shortened(tensor, length)]);
    let state: State = { ...this.empty, length, cache: Object.fromEntries(cache) };
    while (state.length < ids.length)
      state = await this.extend(state, ids.slice(state.length, state.length + CHUNK), signal, onLogits);
    this.last = { ids, state };
    return state;
  }

  async extend(
    state: State,
    ids: number[],
    signal: AbortSignal,
    onLogits?: (logits: Float32Array, position: number) => void,
  ): Promise<State> {
    // The runtime blocks this thread, so sockets are served only here.
    await nextTurn();
    signal.throwIfAborted();
    const length = state.length + ids.length;
    const inputs: Record<string, Tensor> = {
      ...state.cache,
      input_ids: int64(ids),
      attention_mask: int64(new Array(length).fill(1)),
      position_ids: int64(ids.map((_id, step) => state.length + step)),
    };
    const outputs = await this.session.run(
      Object.fromEntries(this.session.inputNames.map((name) => [name, inputs[name] as Tensor])),
    );
    const all = outputs.logits?.data as Float32Array;
    const width = all.length / ids.length;
    for (let step = 0; onLogits && step < ids.length; step++)
      onLogits(all.subarray(step * width, (step + 1) * width), state.length + step);
    const cache = Object.keys(state.cache).map((name) => [name, outputs[name.replace(PAST, 'present.')]]);
    return { length, cache: Object.fromEntries(cache), logits: all.slice(-width) };
  }
}
