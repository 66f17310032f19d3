import { readLogprobEntries } from '../protocols/chat/logprob-entries';
import { asArray, asNumber, asString, dig } from '../support/json';
import { at, sum } from '../support/lists';
import type { Alternative } from '../trace/node';

/** One sampled token, with the alternatives listed beside it. */
export interface Draw {
  /** Tells tokens apart within one server's replies. */
  key: string;
  logprob: number;
  /** Best first, and never empty. Tokens marked as having no chance are left out. */
  listed: Alternative[];
}

export interface Reply {
  text: string;
  hasLogprobs: boolean;
  draws: Draw[];
  /** False when tokens were generated that have no draw, so a position in `draws` is not one in the reply. */
  whole: boolean;
  /** Generated tokens, if the server counted them. */
  tokens?: number;
}

/** Servers write minus infinity as this or anything lower. */
const NO_CHANCE = -9999;
const isReal = (logprob: number) => logprob > NO_CHANCE;

export const keyOf = ({ tokenId, text }: Pick<Alternative, 'tokenId' | 'text'>) => `${tokenId ?? ''}:${text}`;

export function readReply(json: unknown): Reply {
  const entries = readLogprobEntries(dig(json, 'choices', 0, 'logprobs', 'content'), 'choices[0].logprobs.content');
  const draws = entries.flatMap(({ tokenId, label, logprob, alternatives = [] }) => {
    const listed = alternatives.filter((alternative) => isReal(alternative.logprob));
    return listed.length && isReal(logprob) ? [{ key: keyOf({ tokenId, text: label }), logprob, listed }] : [];
  });
  const tokens = asNumber(dig(json, 'usage', 'completion_tokens') ?? dig(json, 'usage', 'output_tokens'));
  const whole = draws.length >= (tokens ?? entries.length);
  return { text: textOf(json), hasLogprobs: entries.length > 0, draws, whole, tokens };
}

function textOf(json: unknown): string {
  const parts = [dig(json, 'choices', 0, 'message'), ...asArray(dig(json, 'content'))];
  const keys = ['reasoning', 'reasoning_content', 'thinking', 'content', 'text'];
  return parts.flatMap((part) => keys.map((key) => asString(dig(part, key)) ?? '')).join('');
}

/** How far a logprob lies below the best one, in nats. */
export const gapOf = (draw: Draw, logprob = draw.logprob) => at(draw.listed, 0).logprob - logprob;

export const lastListed = (draw: Draw) => at(draw.listed, draw.listed.length - 1);

export const tookTheBest = (draw: Draw) => gapOf(draw) < 1e-5;

export const massOf = (tokens: Alternative[]) => sum(tokens, ({ logprob }) => Math.exp(logprob));

/** Tied tokens are not above one another, as a server may order them either way. */
export const listedAbove = (draw: Draw, logprob = draw.logprob) =>
  draw.listed.filter((other) => other.logprob > logprob);

/** vLLM's logits modes list logits, whose gaps are right and whose masses mean nothing. */
export const areProbabilities = (draws: Draw[]) =>
  draws.every((draw) => massOf(draw.listed) < 1.01) && draws.some((draw) => massOf(draw.listed) > 0.5);
