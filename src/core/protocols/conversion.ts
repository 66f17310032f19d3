import { dig, type JsonObject } from '../support/json';
import { ShapeError } from '../support/shape-error';
import type { Message } from '../trace/message';
import type { Converted, Loss } from './protocol';

export const lossIf = (condition: unknown, what: string, essential = false): Loss[] =>
  condition ? [{ what, essential }] : [];

export function dropFields(fields: JsonObject, names: RegExp): { kept: JsonObject; dropped: string[] } {
  const entries = Object.entries(fields);
  return {
    kept: Object.fromEntries(entries.filter(([name]) => !names.test(name))),
    dropped: entries.map(([name]) => name).filter((name) => names.test(name)),
  };
}

const partsOf = ({ content }: Message) => (typeof content === 'string' ? [] : content);
export const otherPartTypes = (messages: Message[]) => [
  ...new Set(
    messages.flatMap(partsOf).flatMap((part) => (part.type === 'other' ? String(dig(part.value, 'type')) : [])),
  ),
];

/** Chat takes images only from the user, so those in a run of tool results follow it in a message of their own. */
export function moveImagesOutOfResults(messages: Message[]): Message[] {
  let images: ReturnType<typeof partsOf> = [];
  return messages.flatMap((message, position): Message | Message[] => {
    if (message.role !== 'tool') return message;
    images.push(...partsOf(message).filter((part) => part.type === 'image'));
    const texts = partsOf(message).flatMap((part) => (part.type === 'text' ? part.text : []));
    const result = { ...message, content: typeof message.content === 'string' ? message.content : texts.join('\n') };
    if (messages[position + 1]?.role === 'tool' || !images.length) return result;
    const moved = { role: 'user', content: images };
    images = [];
    return [result, moved];
  });
}

export const withoutOtherParts = (message: Message): Message =>
  typeof message.content === 'string'
    ? message
    : { ...message, content: message.content.filter((part) => part.type !== 'other') };

/** A converted request as a bridge sends it, with notes on what was dropped. Throws a `ShapeError` if that is too much. */
export function forBridge({ body, lost }: Converted): { body: JsonObject; notes: string[] } {
  const essential = lost.filter((loss) => loss.essential).map(({ what }) => what);
  if (essential.length)
    throw new ShapeError(
      '',
      `This upstream is reached through Chat Completions, which cannot carry ${essential.join(' or ')}`,
    );
  return {
    body: body.stream ? { ...body, stream_options: { include_usage: true } } : body,
    notes: lost.length
      ? [`Dropped, as Chat Completions has no place for them: ${lost.map(({ what }) => what).join(', ')}.`]
      : [],
  };
}
