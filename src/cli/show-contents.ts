import { toUtf8 } from '../core/support/bytes';
import { ABSENT, decimal, signed } from '../core/support/words';
import { tokenBytes } from '../core/text/clusters';
import { exactText } from '../core/text/exact-text';
import { inlineLabel } from '../core/text/glyphs';
import type { Vocabulary } from '../core/tokenizer/vocabulary';
import { decodeMessage } from '../core/trace/decoded';
import { messageText } from '../core/trace/message';
import { isSampledAt, UNKNOWN_ID, valueAt } from '../core/trace/node';
import type { Trace } from '../core/trace/trace';
import { columns } from './terminal';

/** What `show --messages` adds. Its keys are a public contract: add, never rename. */
export const messagesOf = ({ nodes }: Trace, vocabulary: Vocabulary | undefined) =>
  nodes.map((each, node) => {
    const { parent, sampled, message } = each;
    const decoded = decodeMessage(each, vocabulary);
    return {
      node,
      parent,
      role: message.role,
      sampled,
      text: decoded?.text ?? messageText(message),
      ...(decoded && { decoded: decoded.text !== undefined }),
      reasoning: message.reasoning ?? null,
      toolCalls: (message.toolCalls ?? []).map(({ id, name, arguments: text }) => ({ id, name, arguments: text })),
      toolCallId: message.toolCallId ?? null,
    };
  });

/** What `show --tokens` adds, under the same contract. */
export const tokensOf = ({ nodes, advantage }: Trace, vocabulary: Vocabulary | undefined) =>
  nodes.flatMap((each, node) =>
    Array.from(each.tokenIds, (id, offset) => {
      const bytes = tokenBytes(each, offset, vocabulary);
      const text = exactText(bytes) ?? null;
      const isShared = !each.values.advantages && isSampledAt(each, offset);
      return {
        node,
        offset,
        id: id === UNKNOWN_ID ? null : id,
        text,
        ...(bytes && text === null && { bytes: [...bytes] }),
        sampled: each.mask ? isSampledAt(each, offset) : null,
        logprob: valueAt(each, 'logprobs', offset) ?? null,
        trainerLogprob: valueAt(each, 'trainerLogprobs', offset) ?? null,
        advantage: (isShared ? advantage : valueAt(each, 'advantages', offset)) ?? null,
      };
    }),
  );

const indented = (text: string) => text.split('\n').map((line) => `    ${line}`);

export const listMessages = (messages: ReturnType<typeof messagesOf>): string[] =>
  messages.flatMap(({ node, parent, role, sampled, text, decoded, reasoning, toolCalls }) => {
    const facts = [
      role,
      sampled && 'sampled',
      node > 0 && parent !== node - 1 && (parent === null ? 'a new root' : `after node ${parent}`),
      decoded !== undefined && (decoded ? 'decoded from its ids' : 'only ids'),
    ];
    const parts = [
      reasoning && `[reasoning] ${reasoning}`,
      text,
      ...toolCalls.map((call) => `[call] ${call.name}(${call.arguments})`),
    ];
    return [
      `  node ${node}: ${facts.filter(Boolean).join(', ')}`,
      ...parts.flatMap((part) => (part ? indented(part) : [])),
    ];
  });

export function listTokens(tokens: ReturnType<typeof tokensOf>): string[] {
  if (!tokens.length) return [];
  const rows = tokens.map(({ node, offset, id, text, bytes, sampled, logprob, trainerLogprob, advantage }) => [
    `${node}`,
    `${offset}`,
    `${id ?? ABSENT}`,
    sampled === null ? ABSENT : sampled ? 'yes' : 'no',
    decimal(logprob, 3),
    decimal(trainerLogprob, 3),
    signed(advantage, 2),
    text === null && !bytes ? ABSENT : inlineLabel(bytes ? Uint8Array.from(bytes) : toUtf8(text ?? '')),
  ]);
  const headings = ['node', 'offset', 'id', 'sampled', 'logprob', 'trainer', 'advantage', 'text'];
  return columns([headings, ...rows]).map((line) => `  ${line}`);
}
