import { sameItems } from '../support/bytes';
import { at } from '../support/lists';
import { childrenOf, pathTo } from './graph';
import { isRawPrompt, messageText, rawPrompt } from './message';
import type { TraceNode } from './node';
import type { Trace } from './trace';
import type { MessageSpan, Turn } from './turn';

/** Where a node ends in the prompt if the prompt holds it from `start` on, and otherwise undefined. */
type Matcher = (node: TraceNode, start: number) => number | undefined;

const byIds =
  (ids: Int32Array): Matcher =>
  ({ tokenIds, provenance }, start) => {
    const end = start + tokenIds.length;
    return provenance?.promptIds !== 'unknown' && sameItems(tokenIds, ids.subarray(start, end)) ? end : undefined;
  };

const byText =
  (text: string): Matcher =>
  ({ message, sampled }, start) => {
    const own = messageText(message);
    return own && (sampled || isRawPrompt(message)) && text.startsWith(own, start) ? start + own.length : undefined;
  };

/** The path that holds most of the prompt's start. Of equals it is the newest, as with messages. */
function longestPath(trace: Trace, match: Matcher): number[] {
  let best = { node: -1, end: 0 };
  const pending = childrenOf(trace, null).map((node) => ({ node, start: 0 }));
  for (let next = pending.pop(); next; next = pending.pop()) {
    const end = match(at(trace.nodes, next.node), next.start);
    if (end === undefined) continue;
    if (end > best.end) best = { node: next.node, end };
    for (const node of childrenOf(trace, next.node)) pending.push({ node, start: end });
  }
  return best.end ? pathTo(trace, best.node) : [];
}

/**
 * Cuts a token-in call's prompt into the nodes that it repeats and one message for the rest, so that it continues the
 * branch that it extends. Ids decide where they are known, and otherwise text. Other turns pass unchanged.
 */
export function splitRawPrompt(trace: Trace, turn: Turn): Turn {
  const { messages, prompt } = turn;
  const [whole] = messages;
  if (!whole || messages.length > 1 || !isRawPrompt(whole)) return turn;
  const text = messageText(whole);
  const reused = longestPath(trace, prompt ? byIds(prompt.ids) : byText(text));

  const nodes = reused.map((node) => at(trace.nodes, node));
  const earlier = nodes.map(({ message }) => message);
  const earlierText = earlier.map(messageText).join('');
  const rest = text.startsWith(earlierText) ? text.slice(earlierText.length) : '';
  let end = 0;
  const spans = nodes.map(({ tokenIds }): MessageSpan => {
    end += tokenIds.length;
    return [end - tokenIds.length, end];
  });
  // A resumed reply, or one that is sampled again, follows the last node directly.
  const addsMore = !nodes.length || (prompt ? end < prompt.ids.length : rest !== '');
  return {
    ...turn,
    reused,
    messages: addsMore ? [...earlier, rawPrompt(rest)] : earlier,
    prompt: prompt && { ...prompt, spans: addsMore ? [...spans, [end, prompt.ids.length]] : spans },
  };
}
