import { FaultLog } from '../protocols/faults';
import type { Protocol } from '../protocols/protocol';
import type { JsonObject } from '../support/json';
import { at, sum } from '../support/lists';
import { wholeText } from '../trace/message';
import type { Alternative } from '../trace/node';

/** One sampled token, with the alternatives listed beside it. */
export interface Draw {
  /** Tells tokens apart within one server's replies. */
  key: string;
  logprob: number;
  /** Best first, and never empty. Tokens marked as having no chance are left out. */
  listed: Alternative[];
}

export interface ProbeReply {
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

/** Throws a `ShapeError` for a body that is no reply. */
export function readProbeReply(protocol: Protocol, request: JsonObject, json: unknown): ProbeReply {
  const reducer = protocol.createReducer(request, new FaultLog());
  reducer.body(json);
  const [choice] = reducer.choices();
  const { ids = [], logprobs = [], pieces, alternatives } = choice?.completion ?? {};
  const draws = [...logprobs].flatMap((logprob, offset) => {
    const listed = (alternatives?.[offset] ?? []).filter((alternative) => isReal(alternative.logprob));
    return listed.length && isReal(logprob) ? [{ key: `${ids[offset]}:${pieces?.[offset]}`, logprob, listed }] : [];
  });
  const tokens = reducer.usage?.completionTokens;
  const whole = draws.length >= (tokens ?? logprobs.length);
  return { text: choice ? wholeText(choice.message) : '', hasLogprobs: logprobs.length > 0, draws, whole, tokens };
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
