import { commonPrefixLength } from '../support/bytes';
import type { Message } from './message';

const CONTEXT = 120;
const LONGEST_CHANGE = 400;

/** Every field that can make two messages differ, as text. */
function outline({ role, reasoning, content, toolCalls = [], toolCallId, providerState }: Message): string {
  const parts = typeof content === 'string' ? [content] : content.map((part) => JSON.stringify(part));
  return [
    `${role}${toolCallId === undefined ? '' : ` [${toolCallId}]`}:`,
    reasoning !== undefined && `(reasoning: ${reasoning})`,
    ...parts,
    ...toolCalls.map(
      (call) =>
        `[${[call.id, call.type === 'function' ? '' : call.type, call.namespace].filter(Boolean).join(' ')}] ${call.name}(${call.arguments})`,
    ),
    providerState?.length && JSON.stringify(providerState),
  ]
    .filter(Boolean)
    .join(' ');
}

export interface Excerpt {
  before: string;
  /** From the first character that differs to the last. */
  changed: string;
  after: string;
}

/** Both messages around what differs between them, however far in that lies. */
export function messageDifference(earlier: Message, later: Message): Record<'earlier' | 'later', Excerpt> {
  const left = [...outline(earlier)];
  const right = [...outline(later)];
  const start = commonPrefixLength(left, right);
  const sharedEnd = commonPrefixLength(left.slice(start).reverse(), right.slice(start).reverse());
  const excerptOf = (characters: string[]): Excerpt => {
    const text = (from: number, to: number) => characters.slice(Math.max(0, from), to).join('');
    const end = characters.length - sharedEnd;
    const half = LONGEST_CHANGE / 2;
    return {
      before: (start > CONTEXT ? '…' : '') + text(start - CONTEXT, start),
      changed:
        end - start > LONGEST_CHANGE ? `${text(start, start + half)}…${text(end - half, end)}` : text(start, end),
      after: text(end, end + CONTEXT) + (sharedEnd > CONTEXT ? '…' : ''),
    };
  };
  return { earlier: excerptOf(left), later: excerptOf(right) };
}
