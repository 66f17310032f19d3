import { count, signed } from '../../../support/words';
import { UNKNOWN_ID, valueAt } from '../../../trace/node';
import { defineRule } from '../../rule';
import { sampledRuns } from './replies';

type Limits = Record<'longestUnit' | 'repeats' | 'tokens' | 'cutRepeats' | 'cutShare' | 'cutTokens', number>;

interface Loop {
  start: number;
  end: number;
  unit: number;
}

function loopThrough(ids: Int32Array, anchor: number, limits: Limits): Loop | undefined {
  const id = ids[anchor] ?? UNKNOWN_ID;
  if (id === UNKNOWN_ID) return undefined;
  const longest = Math.min(limits.longestUnit, ids.length / limits.repeats, ids.length - anchor - 1);
  const ahead = ids.subarray(anchor, anchor + Math.floor(longest) + 1);
  for (let unit = ahead.indexOf(id, 1); unit > 0; unit = ahead.indexOf(id, unit + 1)) {
    let start = anchor;
    let end = anchor + unit;
    while (start > 0 && ids[start - 1] === ids[start - 1 + unit]) start--;
    while (end < ids.length && ids[end] === ids[end - unit]) end++;
    if (end - start >= Math.max(limits.tokens, unit * limits.repeats)) return { start, end, unit };
  }
  return undefined;
}

/** In a loop, all but the last unit equals what comes one unit later, so anchors this far apart cannot all miss it. */
function lastLoop(ids: Int32Array, limits: Limits): Loop | undefined {
  if (ids.length < limits.tokens) return undefined;
  const stride = Math.max(1, Math.floor(limits.tokens * (1 - 1 / limits.repeats)));
  let last: Loop | undefined;
  for (let anchor = stride - 1; anchor < ids.length; anchor += stride) {
    if (last && anchor < last.end - last.unit) continue;
    last = loopThrough(ids, anchor, limits) ?? last;
  }
  return last;
}

/**
 * The longest loop that runs to the last token, with a unit of any length. `matched[unit]` is how many tokens, counted
 * from the end, equal those one unit earlier; the Z algorithm gives all of them in linear time.
 */
function loopAtEnd(ids: Int32Array, limits: Limits): Loop | undefined {
  const { length } = ids;
  const fewest = Math.max(limits.cutTokens, Math.min(limits.tokens, length * limits.cutShare));
  const fromEnd = (distance: number) => ids[length - 1 - distance];
  const matched = new Int32Array(Math.floor(length / Math.max(1, limits.cutRepeats)) + 1);
  let longest: Loop | undefined;
  let left = 0;
  let right = 0;
  for (let unit = 1; unit < matched.length; unit++) {
    let same = unit < right ? Math.min(right - unit, matched[unit - left] ?? 0) : 0;
    while (unit + same < length && fromEnd(same) === fromEnd(unit + same) && fromEnd(same) !== UNKNOWN_ID) same++;
    matched[unit] = same;
    const covered = unit + same;
    if (covered > right) {
      left = unit;
      right = covered;
    }
    const start = length - covered;
    if (covered >= Math.max(fewest, unit * limits.cutRepeats) && start < (longest?.start ?? length))
      longest = { start, end: length, unit };
  }
  return longest;
}

export const repetitionLoop = defineRule({
  id: 'repetition-loop',
  title: 'Reply stuck in a loop',
  severity: 'warning',
  when: 'A reply repeats the same tokens back to back until it is cut off, however short the reply or long the unit. A long loop that the model leaves by itself is only a note, since tables and data repeat too.',
  why: 'Loops fill the batch with tokens that teach nothing, and a positive advantage makes them likelier.',
  fix: 'Check the stop ids and the sampling settings, and end or penalise rollouts that loop.',
  thresholds: {
    longestUnit: { value: 256, about: 'The longest unit of a loop that the model leaves, in tokens. Untuned.' },
    repeats: { value: 8, about: 'The fewest repeats of a loop that the model leaves. Untuned.' },
    tokens: { value: 200, about: 'A loop that covers this many tokens counts in a reply of any length. Untuned.' },
    cutShare: {
      value: 0.5,
      about:
        'A shorter loop counts if it is cut off and covers this share of the reply. Set on two real GRPO runs of SmolLM2 with 28-token replies, one of which collapses.',
    },
    cutTokens: { value: 12, about: 'The fewest tokens in such a loop. Untuned.' },
    cutRepeats: { value: 4, about: 'The fewest repeats of a loop that is cut off. Untuned.' },
  },
  lacks: (input) => input.lacksIds,
  *check(input, limits) {
    for (const { id, node, call } of input.replies) {
      if (!input.isSound(id)) continue;
      for (const [from, to] of sampledRuns(node)) {
        const ids = node.tokenIds.subarray(from, to);
        const mayBeCut = (call?.finishReason ?? 'length') === 'length';
        const loop = (mayBeCut && loopAtEnd(ids, limits)) || lastLoop(ids, limits);
        if (!loop) continue;
        const offset = from + loop.start;
        const end = from + loop.end;
        const isCut = end === to && mayBeCut;
        const advantage = valueAt(node, 'advantages', offset) ?? input.trace.advantage;
        const sentences = [
          `${input.quote(node, offset, offset + loop.unit)} (${count(loop.unit, 'token')}) comes ${count(Math.floor((end - offset) / loop.unit), 'time')} in a row, over ${count(end - offset, 'token')}${isCut ? ', until the reply is cut off' : ''}.`,
          advantage !== undefined && `Its advantage is ${signed(advantage, 2)}.`,
        ];
        yield {
          node: id,
          offset,
          end,
          severity: isCut ? 'warning' : 'info',
          message: sentences.filter(Boolean).join(' '),
          tokens: input.trained(id, offset, end),
        };
      }
    }
  },
});
