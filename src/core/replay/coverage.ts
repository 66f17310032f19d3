import { count, integer } from '../support/words';
import { countSampled, isSampledAt, type TraceNode } from '../trace/node';
import { exactLength, lacksExactIds } from './exact-ids';
import type { CallVerdict } from './job';

/** The tokens that the model sampled, with those that the server left out: at least one for each gap. */
export const replyLength = (node: TraceNode) =>
  countSampled(node) + (node.missing ? (node.missing.count ?? Math.max(1, node.missing.gaps.length)) : 0);

/** How many sampled tokens among the offsets [from, to) can be scored. */
export function countScorable(node: TraceNode, from: number, to: number): number {
  const end = Math.min(to, exactLength(node));
  let scorable = 0;
  for (let offset = from; offset < end; offset++) if (isSampledAt(node, offset)) scorable++;
  return scorable;
}

/** A mean over less than this share of what was asked for says little about the rest. */
const LEAST_SHARE = 0.5;

/** What a score of the offsets [from, to) covers. `compared` of them also have a recorded logprob. */
export function coverageOf(node: TraceNode, from: number, to: number, compared: number) {
  const scoredTokens = countScorable(node, from, to);
  const replyTokens = replyLength(node);
  const isCutShort = lacksExactIds(node) && to >= exactLength(node);
  const asked = isCutShort ? replyTokens - countScorable(node, 0, from) : scoredTokens;
  const isEnough = compared >= LEAST_SHARE * asked;
  const notes = [
    isCutShort &&
      'Scoring stops where the server left tokens or ids out. Fetch the exact tokens on the Trace page to score the rest.',
    compared < scoredTokens && `No logprob was recorded for ${count(scoredTokens - compared, 'scored token')}.`,
    !isEnough && compared > 0 && 'Too few tokens were compared for a mean to stand for the reply, so none is given.',
  ].filter((note) => note !== false);
  return { scoredTokens, replyTokens, isEnough, notes };
}

export const describeCoverage = ({ scoredTokens, replyTokens }: Pick<CallVerdict, 'scoredTokens' | 'replyTokens'>) =>
  scoredTokens === null || replyTokens === null
    ? undefined
    : `${integer(scoredTokens)} of ${count(replyTokens, 'token')} scored`;
