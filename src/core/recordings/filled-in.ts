import * as z from 'zod/mini';
import { decode } from '../support/decode';
import { parseJson } from '../support/json';
import { promptCodec, tokensCodec } from '../trace/tokens-json';
import type { Turn } from '../trace/turn';

const schema = z.object({ prompt: z.optional(promptCodec), completion: z.optional(tokensCodec) });

/** What the server's other routes added to a call, which its response alone cannot give again. Empty if nothing. */
export function writeFilledIn([turn]: Pick<Turn, 'prompt' | 'completion'>[]): string {
  const { prompt, completion } = turn ?? {};
  const derived = prompt?.idsAre === 'derived' || prompt?.spansAre === 'derived' ? prompt : undefined;
  const recovered = completion?.recovered && {
    ...completion,
    // The other tokens' alternatives are in the response.
    alternatives: completion.alternatives?.map((listed, offset) =>
      completion.recovered?.includes(offset) ? listed : undefined,
    ),
  };
  return derived || recovered ? JSON.stringify(z.encode(schema, { prompt: derived, completion: recovered })) : '';
}

export const readFilledIn = (text: string) => (text ? decode(schema, parseJson(text), 'filledIn') : {});

export function withFilledIn(turns: Turn[], text: string): Turn[] {
  const { prompt, completion } = readFilledIn(text);
  const recovered = new Set(completion?.recovered);
  return turns.map((turn) => {
    const received = (turn.completion?.alternatives ?? []).values();
    const alternatives = Array.from(completion?.ids ?? [], (_id, offset) =>
      recovered.has(offset) ? completion?.alternatives?.[offset] : received.next().value,
    );
    return {
      ...turn,
      prompt: prompt ?? turn.prompt,
      completion: completion ? { ...completion, alternatives } : turn.completion,
    };
  });
}
