import { asNumber } from '../../../support/json';
import { sum } from '../../../support/lists';
import { count, decimal } from '../../../support/words';
import { NO_LOGPROB } from '../../../trace/node';
import { defineRule } from '../../rule';
import { sentValue } from './limits';

/** The first stretch in which every window's mean is below `mean`. A token without a logprob ends a window. */
function unlikelyStretch(logprobs: Float64Array, from: number, window: number, mean: number) {
  const bound = mean * window;
  let total = 0;
  let held = 0;
  let start = -1;
  let offset = from;
  for (; offset < logprobs.length; offset++) {
    const logprob = logprobs[offset] ?? Number.NaN;
    if (logprob > NO_LOGPROB) {
      total += logprob;
      if (held < window) held++;
      else total -= logprobs[offset - window] ?? 0;
    } else {
      total = 0;
      held = 0;
    }
    const isLow = held === window && total < bound;
    if (isLow && start < 0) start = offset + 1 - window;
    else if (!isLow && start >= 0) break;
  }
  if (start < 0) return undefined;
  // The outermost windows take in some ordinary text.
  let end = offset;
  while ((logprobs[start] ?? mean) > mean) start++;
  while ((logprobs[end - 1] ?? mean) > mean) end--;
  return { start, end, next: offset };
}

/** It counts no further than `most`. */
function longestScoredRun(logprobs: Float64Array, most: number): number {
  let longest = 0;
  let run = 0;
  for (let offset = 0; offset < logprobs.length && longest < most; offset++) {
    run = (logprobs[offset] ?? Number.NaN) > NO_LOGPROB ? run + 1 : 0;
    if (run > longest) longest = run;
  }
  return longest;
}

/** A key or a hash is unlikely token by token, and rightly so. */
const isRandomString = (text: string) => /^\s*[\w+/=-]+\s*$/.test(text);

export const gibberish = defineRule({
  id: 'gibberish',
  title: 'Stretch of very unlikely tokens',
  severity: 'warning',
  when: 'The sampler itself gave a long stretch of its tokens very low logprobs. An unbroken string such as a key passes, and at a high temperature it is only a note. Nonsense that the model is sure of is not seen.',
  why: 'It is the usual sign of corrupt weights or a collapsing policy, and such tokens have the largest gradients.',
  fix: 'Find the first step that has it, and check the weight update just before.',
  thresholds: {
    window: { value: 64, about: 'How many tokens in a row are averaged. A shorter reply is averaged whole. Untuned.' },
    shortest: {
      value: 16,
      about:
        'The shortest reply that is judged. The lowest mean of 1,152 real SmolLM2 replies of up to 28 tokens, at temperature 0.9, was −3.05.',
    },
    meanLogprob: {
      value: -5,
      about:
        'The mean below which a window counts. Untuned; the lowest in one healthy Qwen3-4B rollout of 545 sampled tokens, at temperature 0.7, was −0.41.',
    },
    temperature: { value: 1.2, about: 'Above this temperature, it is only a note. Untuned.' },
  },
  lacks: ({ replies }) => (replies.some(({ node }) => node.values.logprobs) ? undefined : 'logprobs'),
  *check(input, { window, shortest, meanLogprob, temperature }) {
    for (const { id, node, call } of input.replies) {
      const { logprobs } = node.values;
      if (!logprobs || !input.isSound(id)) continue;
      const averaged = Math.max(
        1,
        Math.round(Math.min(window, Math.max(shortest, longestScoredRun(logprobs, window)))),
      );
      const next = (from: number) => unlikelyStretch(logprobs, from, averaged, meanLogprob);
      let stretch = next(0);
      while (stretch && isRandomString(input.textOf(node, stretch.start, stretch.end))) stretch = next(stretch.next);
      if (!stretch) continue;
      const { start, end } = stretch;
      const mean = sum(logprobs.subarray(start, end), (logprob) => logprob) / (end - start);
      const sent = asNumber(call && sentValue(call, 'temperature')) ?? 1;
      yield {
        node: id,
        offset: start,
        end,
        severity: sent > temperature ? 'info' : 'warning',
        message: `The mean logprob is ${decimal(mean, 2)} over ${count(end - start, 'token')}${sent > temperature ? `, at temperature ${sent}` : ''}: ${input.quote(node, start, end)}.`,
        tokens: input.trained(id, start, end),
      };
    }
  },
});
