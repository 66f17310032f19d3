import { sameItems, toUtf8 } from '../../support/bytes';
import { joinPath } from '../../support/decode';
import { asArray, asNumber, asString, isObject, type JsonObject } from '../../support/json';
import { ShapeError } from '../../support/shape-error';
import type { Alternative } from '../../trace/node';

export interface LogprobEntry {
  tokenId?: number;
  /** NaN when the server gave none. */
  logprob: number;
  /** The text that the server put with this token, which may include that of tokens it left out. */
  bytes?: Uint8Array;
  /** The token's own bytes, where its entry among the alternatives shows them. */
  ownBytes?: Uint8Array;
  label: string;
  alternatives?: Alternative[];
}

const ID_LABEL = /^token_id:(\d+)$/;

function tokenIdOf(wire: JsonObject, label: string): number | undefined {
  const fromLabel = label.startsWith('token_id:') ? Number(ID_LABEL.exec(label)?.[1]) : undefined;
  const id = asNumber(wire.id) ?? asNumber(wire.token_id) ?? fromLabel;
  return id !== undefined && (id | 0) === id ? id : undefined;
}

/** llama.cpp gives linear probabilities when asked for those after the sampler. */
function logprobOf(wire: JsonObject): number {
  return asNumber(wire.logprob) ?? Math.log(asNumber(wire.prob) ?? Number.NaN);
}

const MOST_SHARED = 50_000;
const LONGEST_SHARED = 64;
/** By label, the bytes that it last came with. An array takes 200 bytes of memory, so a token's repeats share one. */
const sharedBytes = new Map<string, Uint8Array>();

function shared(label: string, bytes: ArrayLike<unknown>): Uint8Array {
  const known = sharedBytes.get(label);
  if (known && sameItems(known, bytes as ArrayLike<number>)) return known;
  const made = new Uint8Array(bytes.length);
  for (let i = 0; i < bytes.length; i++) made[i] = asNumber(bytes[i]) ?? 0;
  if (sharedBytes.size === MOST_SHARED) sharedBytes.clear();
  if (label.length + made.length <= LONGEST_SHARED) sharedBytes.set(label, made);
  return made;
}

const bytesOf = ({ bytes }: JsonObject, label: string) => (Array.isArray(bytes) ? shared(label, bytes) : undefined);

/** Read by hand: a fast stream carries tens of thousands of alternatives a second. */
export function readLogprobEntries(content: unknown, path: string): LogprobEntry[] {
  if (content === undefined || content === null) return [];
  if (!Array.isArray(content)) throw ShapeError.expected(path, 'an array', content);
  return content.map((wire: unknown, position) => {
    if (!isObject(wire)) throw ShapeError.expected(joinPath(path, position), 'an object', wire);
    const label = asString(wire.token) ?? '';
    const tokenId = tokenIdOf(wire, label);
    const listed = asArray(wire.top_logprobs ?? wire.top_probs).filter(isObject);
    const own = wire.id === undefined ? undefined : listed.find((other) => other.id === wire.id);
    return {
      tokenId,
      logprob: logprobOf(wire),
      bytes: bytesOf(wire, label) ?? (ID_LABEL.test(label) ? undefined : shared(label, toUtf8(label))),
      ownBytes: own && bytesOf(own, label),
      label,
      // vLLM lists the sampled token first whatever its rank.
      alternatives: listed.length ? listed.map(readAlternative).sort((a, b) => b.logprob - a.logprob) : undefined,
    };
  });
}

function readAlternative(wire: JsonObject): Alternative {
  const label = asString(wire.token) ?? '';
  return {
    tokenId: tokenIdOf(wire, label),
    text: label.startsWith('token_id:') ? '' : label,
    logprob: logprobOf(wire),
  };
}
