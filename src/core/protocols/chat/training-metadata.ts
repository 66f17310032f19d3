import * as z from 'zod/mini';
import { decode, decodeFlags, decodeTokenIds, joinPath } from '../../support/decode';
import { asNumber, dig, type JsonObject } from '../../support/json';
import { ShapeError } from '../../support/shape-error';
import { count } from '../../support/words';
import { readMediaTokens } from '../../trace/media';
import type { SamplingMask } from '../../trace/node';
import { type CompletionTokens, type Turn, TurnRefused } from '../../trace/turn';
import { readNpy, readPacked } from './packed';
import type { TokenLog } from './token-log';

/** The arrays of one choice that a training server adds, still as they came. */
export interface TrainingArrays {
  completion_logprobs?: unknown;
  sampling_mask?: unknown;
  routed_experts?: unknown;
}

interface Received {
  request: JsonObject;
  streamed: boolean;
  /** The choice has text or tool calls. */
  hasReply?: boolean;
  promptIds?: Int32Array;
  metadata?: unknown;
  tokens: TokenLog;
  arrays: TrainingArrays;
}

const spansSchema = z.array(z.nullable(z.tuple([z.int(), z.int()])));

/** Data of the wrong shape breaks the rule that governs its field. */
function under<T>(rule: number, value: unknown, read: (value: unknown) => T): T | undefined {
  if (value === undefined || value === null) return undefined;
  try {
    return read(value);
  } catch (error) {
    throw error instanceof ShapeError ? new TurnRefused(rule, `${error.message}.`) : error;
  }
}

/** Applies the rules about what was asked for and how it is encoded. `validateTurn` has those about lengths. */
export function readTokenData(received: Received): Pick<Turn, 'prompt' | 'completion' | 'routing' | 'mediaTokens'> {
  const { request, promptIds, metadata, tokens, arrays, hasReply } = received;
  const wantsMetadata = request.return_training_metadata === true;
  const wantsIds = wantsMetadata || request.return_token_ids === true;
  if (wantsIds && !(promptIds && tokens.hasIdArray)) {
    const absent = promptIds ? 'token_ids' : 'prompt_token_ids';
    throw new TurnRefused(1, `Token ids were asked for, but the response has no ${absent}.`);
  }

  const completion = readCompletion(received, wantsIds);
  const spans = under(6, dig(metadata, 'message_spans'), (value) => decode(spansSchema, value, 'message_spans'));
  if (wantsMetadata && !spans)
    throw new TurnRefused(5, 'Training metadata was asked for, but message_spans is missing.');
  const isContent = under(8, dig(metadata, 'is_content'), (value) => decodeFlags(value, 'is_content'));
  return {
    // A prompt without its completion would claim that the reply had no tokens.
    prompt: promptIds && (completion || !hasReply) ? { ids: promptIds, spans, isContent } : undefined,
    completion,
    routing: under(10, arrays.routed_experts, (value) => readRouting(value, request)),
    mediaTokens: readMediaTokens(dig(metadata, 'mm_token_type_id_map')),
  };
}

function readCompletion(
  { request, streamed, tokens, arrays }: Received,
  wantsIds: boolean,
): CompletionTokens | undefined {
  const completion = tokens.snapshot();
  const length = completion?.ids.length ?? 0;
  const packed = under(4, arrays.completion_logprobs, (value) => readPackedLogprobs(value, length));
  if (tokens.wrongLabel) throw new TurnRefused(3, tokens.wrongLabel);
  // A stream says which chunk lost its logprobs, so those are drawn as missing instead.
  if (!streamed) {
    if (wantsIds && request.logprobs === true && length > 0 && !packed && !tokens.entryCount) {
      throw new TurnRefused(2, `Logprobs were asked for, but there are none for ${count(length, 'completion token')}.`);
    }
    if (tokens.entryCount && tokens.entryCount !== length) {
      const entries = count(tokens.entryCount, 'entry', 'entries');
      throw new TurnRefused(3, `logprobs.content has ${entries} for ${count(length, 'completion token')}.`);
    }
  }
  const samplingMask = under(9, arrays.sampling_mask, readSamplingMask);
  return completion && { ...completion, logprobs: packed ?? completion.logprobs, samplingMask };
}

function readPackedLogprobs(value: unknown, length: number): Float64Array {
  const path = 'completion_logprobs';
  const { shape, values } = readPacked(value, ['float32'], path);
  if (shape.length !== 1 || values.length !== length) {
    throw new ShapeError(path, `has shape [${shape.join(', ')}] for ${count(length, 'completion token')}`);
  }
  const bad = values.findIndex((logprob) => !Number.isFinite(logprob));
  if (bad >= 0) throw new ShapeError(joinPath(path, bad), `is ${values[bad]}, but must be finite`);
  return values;
}

function readSamplingMask(value: unknown): SamplingMask {
  if (Array.isArray(value)) {
    const rows = value.map((row, position) => decodeTokenIds(row ?? [], joinPath('sampling_mask', position)));
    return {
      ids: Int32Array.from(rows.flatMap((row) => [...row])),
      counts: Int32Array.from(rows, (row) => row.length),
    };
  }
  const column = (key: string) =>
    Int32Array.from(readPacked(dig(value, key), ['int32'], `sampling_mask.${key}`).values);
  return { ids: column('ids'), counts: column('counts') };
}

function readRouting(value: unknown, request: JsonObject): Turn['routing'] {
  const path = 'routed_experts';
  const { shape, values } =
    typeof value === 'string'
      ? readNpy(value, ['uint8', 'uint16', 'int32'], path)
      : readPacked(value, ['uint8', 'uint16'], path);
  const [, layers, topK] = shape;
  if (shape.length !== 3 || !layers || !topK) {
    throw new ShapeError(path, `has shape [${shape.join(', ')}], but must be [rows, layers, top_k]`);
  }
  const bad = values.find((expert) => expert < 0 || expert > 0xffff);
  if (bad !== undefined) throw new ShapeError(path, `${bad} is not an expert id`);
  // Stock vLLM skips the rows that the request asks it to, without saying so.
  const start = asNumber(dig(value, 'start')) ?? asNumber(request.routed_experts_prompt_start) ?? 0;
  return { experts: Uint16Array.from(values), layers, topK, start };
}
