import { sum } from '../support/lists';
import type { Alternative, TraceNode } from './node';

type Rows = NonNullable<TraceNode['alternatives']>;

/** A node's alternatives as columns. A long rollout has millions, and copying each as an object takes seconds. */
export interface PackedAlternatives {
  /** By token, or -1 where it has no list. */
  counts: Int32Array;
  /** NaN where the server gave no id. */
  ids: Float64Array;
  logprobs: Float64Array;
  /** Positions in `texts`, which holds each once. */
  textCodes: Int32Array;
  texts: string[];
}

export function packAlternatives(rows: Rows): PackedAlternatives {
  const total = sum(rows, (row) => row?.length ?? 0);
  const [ids, logprobs, textCodes] = [new Float64Array(total), new Float64Array(total), new Int32Array(total)];
  const codes = new Map<string, number>();
  let next = 0;
  for (const row of rows) {
    for (const { tokenId, logprob, text } of row ?? []) {
      if (!codes.has(text)) codes.set(text, codes.size);
      ids[next] = tokenId ?? Number.NaN;
      logprobs[next] = logprob;
      textCodes[next++] = codes.get(text) as number;
    }
  }
  return {
    counts: Int32Array.from(rows, (row) => row?.length ?? -1),
    ids,
    logprobs,
    textCodes,
    texts: [...codes.keys()],
  };
}

export function unpackAlternatives({ counts, ids, logprobs, textCodes, texts }: PackedAlternatives): Rows {
  let next = 0;
  return Array.from(counts, (count) => {
    if (count < 0) return undefined;
    const row: Alternative[] = [];
    for (const end = next + count; next < end; next++) {
      const id = ids[next] as number;
      const text = texts[textCodes[next] as number] as string;
      row.push({ tokenId: Number.isNaN(id) ? undefined : id, text, logprob: logprobs[next] as number });
    }
    return row;
  });
}
