import { at } from '../support/lists';
import { turnOf } from '../template/profile';
import { findProfile } from '../template/recognise';
import { sampledTexts } from '../text/sampled-text';
import { decodeMessage } from '../trace/decoded';
import { isRawPrompt, wholeText } from '../trace/message';
import type { OpenedTrace } from './open-trace';

/** Enough of a rollout to know it by. A text is null for ids that nothing decodes, and empty where there is no such message. */
export interface Preview {
  /** How the user's last message before the first reply starts. A system prompt would read the same in every row. */
  prompt: string | null;
  /** How the last reply ends. */
  reply: string | null;
  /** Why the record could not be read. */
  error?: string;
}

const PROMPT_LENGTH = 400;
const REPLY_LENGTH = 600;

function promptOf({ trace: { nodes }, vocabulary }: OpenedTrace): string | undefined {
  const firstReply = nodes.findIndex(({ sampled }) => sampled);
  const before = firstReply < 0 ? nodes : nodes.slice(0, firstReply);
  const node = before.findLast(({ message }) => message.role === 'user' || isRawPrompt(message)) ?? before.at(-1);
  if (!node) return '';
  const decoded = decodeMessage(node, vocabulary);
  const text = decoded ? decoded.text : wholeText(node.message);
  if (!text || !(decoded || isRawPrompt(node.message))) return text;
  const profile = findProfile(vocabulary, text);
  const { open, close } = (profile && turnOf(profile, 'user')) ?? {};
  const start = open ? text.lastIndexOf(open) : -1;
  if (!open || start < 0) return text;
  const rest = text.slice(start + open.length);
  return close?.trim() ? rest.split(close.trim(), 1).join() : rest;
}

function replyOf({ trace, vocabulary }: OpenedTrace): string | undefined {
  const last = trace.nodes.findLast(({ sampled, hypothetical }) => sampled && !hypothetical);
  return last ? wholeText(last.message) || at(sampledTexts({ ...trace, nodes: [last] }, vocabulary), 0).text : '';
}

export function previewOf(opened: OpenedTrace): Preview {
  const prompt = promptOf(opened)?.trim() ?? null;
  const reply = replyOf(opened)?.trim() ?? null;
  return {
    prompt:
      prompt && prompt.length > PROMPT_LENGTH
        ? `${prompt.slice(0, PROMPT_LENGTH).replace(/[\ud800-\udbff]$/, '')}…`
        : prompt,
    reply:
      reply && reply.length > REPLY_LENGTH ? `…${reply.slice(-REPLY_LENGTH).replace(/^[\udc00-\udfff]/, '')}` : reply,
  };
}
