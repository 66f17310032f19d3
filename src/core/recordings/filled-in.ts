import * as z from 'zod/mini';
import { fromByteString, toByteString } from '../support/bytes';
import { decode, decodeNumbers, decodeTokenIds } from '../support/decode';
import { parseJson } from '../support/json';
import type { Turn } from '../trace/turn';

const provenance = z.optional(z.enum(['recorded', 'derived']));
const pieces = z.optional(z.array(z.nullable(z.string())));

const schema = z.object({
  prompt: z.optional(
    z.object({
      ids: z.unknown(),
      idsAre: provenance,
      spansAre: provenance,
      spans: z.optional(z.array(z.nullable(z.tuple([z.int(), z.int()])))),
      isContent: z.optional(z.string()),
      pieces,
    }),
  ),
  completion: z.optional(z.object({ ids: z.unknown(), logprobs: z.unknown(), recovered: z.array(z.int()), pieces })),
});

const writePieces = (all: readonly (Uint8Array | undefined)[] | undefined) =>
  all?.map((piece) => piece && toByteString(piece));
const readPieces = (all: (string | null)[] | undefined) =>
  all?.map((piece) => (piece === null ? undefined : fromByteString(piece)));

/** What the server's other routes added to a call, which its response alone cannot give again. Empty if nothing. */
export function writeFilledIn([turn]: Turn[]): string {
  const { prompt, completion } = turn ?? {};
  const derived = prompt?.idsAre === 'derived' || prompt?.spansAre === 'derived' ? prompt : undefined;
  const recovered = completion?.recovered ? completion : undefined;
  if (!derived && !recovered) return '';
  return JSON.stringify({
    prompt: derived && {
      ...derived,
      ids: [...derived.ids],
      isContent: derived.isContent?.join(''),
      pieces: writePieces(derived.pieces),
    },
    completion: recovered && {
      ids: [...recovered.ids],
      logprobs: [...(recovered.logprobs ?? [])],
      recovered: recovered.recovered,
      pieces: writePieces(recovered.pieces),
    },
  });
}

export function withFilledIn(turns: Turn[], text: string): Turn[] {
  if (!text) return turns;
  const { prompt, completion } = decode(schema, parseJson(text), 'filledIn');
  return turns.map((turn) => {
    const recovered = new Set(completion?.recovered);
    const received = (turn.completion?.alternatives ?? []).values();
    const ids = completion && decodeTokenIds(completion.ids, 'filledIn.completion.ids');
    return {
      ...turn,
      prompt: prompt
        ? {
            ...prompt,
            ids: decodeTokenIds(prompt.ids, 'filledIn.prompt.ids'),
            isContent: prompt.isContent === undefined ? undefined : Uint8Array.from(prompt.isContent, Number),
            pieces: readPieces(prompt.pieces),
          }
        : turn.prompt,
      completion:
        completion && ids
          ? {
              ids,
              logprobs: decodeNumbers(completion.logprobs, 'filledIn.completion.logprobs'),
              recovered: completion.recovered,
              pieces: readPieces(completion.pieces),
              alternatives: Array.from(ids, (_id, offset) =>
                recovered.has(offset) ? undefined : received.next().value,
              ),
            }
          : turn.completion,
    };
  });
}
