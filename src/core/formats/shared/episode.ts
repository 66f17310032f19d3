import { ellipsis } from '../../support/words';
import { type Message, messageText } from '../../trace/message';
import type { Episode, Split, Trace } from '../../trace/trace';

/** A task can come round again in a later step, and task names start again in each environment. */
export function episodeOf({ env, step, task, group, id, split }: Omit<Episode, 'errors'>): Episode {
  return { id, env, step, split, task, group: group ?? (task && groupOf(env, step, task)), errors: [] };
}

/** Reads a trainer's word for a split. Any other word gives undefined. */
export function splitOf(word: string | undefined): Split | undefined {
  if (/^train(ing)?$/i.test(word ?? '')) return 'train';
  return /^(eval(uation)?|val(id(ation)?)?|test(ing)?|dev)$/i.test(word ?? '') ? 'eval' : undefined;
}

export const groupOf = (...parts: (string | number | undefined)[]) =>
  parts.filter((part) => part !== undefined).join('/');

/** 53 bits, because a million prompts would collide in 32. */
function fingerprint(length: number, itemAt: (position: number) => number): string {
  let low = 0x811c9dc5;
  let high = length;
  for (let position = 0; position < length; position++) {
    const item = itemAt(position);
    low = Math.imul(low ^ item, 0x01000193);
    high = Math.imul((high ^ (high >>> 15)) + item, 0x85ebca6b);
  }
  return ((high >>> 11) * 2 ** 32 + (low >>> 0)).toString(36);
}

/** Names a task that has only its prompt ids to go by. */
export const taskOfIds = (ids: Int32Array) => `prompt #${fingerprint(ids.length, (position) => ids[position] ?? 0)}`;

const USER_TAG = /\buser(?:<\|end_header_id\|>)?\n/;

/** Names a task by the start of its question. Many prompts start alike, so a fingerprint of the whole one follows. */
export function taskOfPrompt(messages: Message[]): string | undefined {
  const firstReply = messages.findIndex(({ role }) => role === 'assistant');
  const asked = messages[(firstReply < 0 ? messages.length : firstReply) - 1];
  if (!asked) return undefined;
  const whole = JSON.stringify(messages.map(({ role, content }) => [role, content]));
  const question = (messageText(asked).split(USER_TAG).at(-1) ?? '').slice(0, 400).replace(/<\|\w+\|>|\s+/g, ' ');
  return `${ellipsis(question.trim(), 48)} #${fingerprint(whole.length, (position) => whole.charCodeAt(position))}`;
}

/** Names a task by what comes before the first sampled reply. */
export function taskOfTrace({ nodes }: Trace): string | undefined {
  const firstReply = nodes.findIndex((node) => node.sampled);
  return taskOfPrompt(nodes.slice(0, firstReply < 0 ? undefined : firstReply).map((node) => node.message));
}
