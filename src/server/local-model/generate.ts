import { createHash } from 'node:crypto';
import { at } from '../../core/support/lists';
import { type Choosing, type Chosen, chooseToken, Ranking, type Scored } from './choose-token';
import type { Model } from './model';

export interface Generation extends Choosing {
  prompt: number[];
  maxTokens: number;
  stop: string[];
  stopIds: number[];
  seed: number;
}

export interface Step extends Chosen {
  /** Text that is now certain. Half a character, or what may become a stop string, waits for a later step. */
  text: string;
  /** On the last step. `matched` is the stop string. */
  finish?: { reason: 'stop' | 'length'; matched?: string };
}

/** Depends on the place alone, so the same seed gives the same draws. */
const drawAt = (seed: number, choice: number, position: number) =>
  createHash('sha256').update(`${seed} ${choice} ${position}`).digest().readUIntBE(0, 6) / 2 ** 48;

/** How much of the end of `text` is the start of one of `marks`. */
export function heldBack(text: string, marks: string[]): number {
  const longest = Math.max(0, ...marks.map(({ length }) => length - 1));
  for (let length = Math.min(longest, text.length); length > 0; length--)
    if (marks.some((mark) => mark.startsWith(text.slice(-length)))) return length;
  return 0;
}

export async function* generate(
  { decoder, vocabulary }: Model,
  generation: Generation,
  choice: number,
  signal: AbortSignal,
): AsyncGenerator<Step> {
  const { prompt, maxTokens, stop, stopIds, seed } = generation;
  const utf8 = new TextDecoder('utf-8', { ignoreBOM: true });
  const sampled: number[] = [];
  let pending = '';
  for (
    let state = await decoder.read(prompt, signal);
    ;
    state = await decoder.extend(state, sampled.slice(-1), signal)
  ) {
    const chosen = chooseToken(state.logits, generation, prompt, sampled, drawAt(seed, choice, sampled.length));
    const { id } = chosen.own;
    sampled.push(id);
    const reason = stopIds.includes(id) ? 'stop' : sampled.length >= maxTokens ? 'length' : undefined;
    pending += utf8.decode(reason === 'stop' ? undefined : vocabulary.bytesOf(id), { stream: !reason });
    const [matched] = stop
      .filter((each) => pending.includes(each))
      .sort((a, b) => pending.indexOf(a) - pending.indexOf(b));
    if (matched)
      return yield { ...chosen, text: pending.slice(0, pending.indexOf(matched)), finish: { reason: 'stop', matched } };
    if (reason) return yield { ...chosen, text: pending, finish: { reason } };
    const certain = pending.length - heldBack(pending, stop);
    yield { ...chosen, text: pending.slice(0, certain) };
    pending = pending.slice(certain);
  }
}

/** For each prompt token after the first, its own score and then the likeliest others. */
export async function scorePrompt(
  { decoder }: Model,
  prompt: number[],
  alternatives: number,
  signal: AbortSignal,
): Promise<Scored[][]> {
  const scores: Scored[][] = [];
  await decoder.read(prompt, signal, (logits, position) => {
    if (position + 1 === prompt.length) return;
    const ranking = new Ranking(logits);
    scores.push([ranking.scoreOf(at(prompt, position + 1)), ...ranking.top(alternatives)]);
  });
  return scores;
}
