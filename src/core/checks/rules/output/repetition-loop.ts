import { count, signed } from '../../../support/words';
import { UNKNOWN_ID, valueAt } from '../../../trace/node';
import { defineRule } from '../../rule';
import { sampledRuns } from './replies';

type Limits = { longestUnit: number; repeats: number; tokens: number };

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

export const repetitionLoop = defineRule({
  id: 'repetition-loop',
  title: 'Reply stuck in a loop',
  severity: 'warning',
  when: 'A reply repeats the same tokens back to back until it is cut off. A loop that the model leaves by itself is only a note, since tables and data repeat too.',
  why: 'Loops fill the batch with tokens that teach nothing, and a positive advantage makes them likelier.',
  fix: 'Check the stop ids and the sampling settings, and end or penalise rollouts that loop.',
  thresholds: {
    longestUnit: { value: 256, about: 'The longest repeated unit that is looked for, in tokens. Untuned.' },
    repeats: { value: 8, about: 'The fewest repeats. Untuned.' },
    tokens: { value: 200, about: 'The fewest tokens that the repeats must cover. Untuned.' },
  },
  lacks: (input) => input.lacksIds,
  *check(input, limits) {
    for (const { id, node, call } of input.replies) {
      if (!input.isSound(id)) continue;
      for (const [from, to] of sampledRuns(node)) {
        const loop = lastLoop(node.tokenIds.subarray(from, to), limits);
        if (!loop) continue;
        const offset = from + loop.start;
        const end = from + loop.end;
        const isCut = end === to && (call?.finishReason ?? 'length') === 'length';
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
