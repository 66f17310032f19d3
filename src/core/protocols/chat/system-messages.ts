import { asArray, dig } from '../../support/json';

const isSystem = (message: unknown) => /^(system|developer)$/.test(String(dig(message, 'role')));
const partsOf = (content: unknown) =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : asArray(content);

function joined(role: string, first: unknown, second: unknown) {
  const contents = [dig(first, 'content'), dig(second, 'content')];
  const isText = contents.every((content) => typeof content === 'string');
  return { role, content: isText ? contents.join('\n\n') : contents.flatMap(partsOf) };
}

/**
 * Chat messages for a template that takes one system message, at the start. Gives `messages` itself if they fit already.
 * A later one stays in its place, as user text: moved to the start, it would change the prefix that earlier turns share.
 */
export function withOneSystemMessage(messages: unknown[]): unknown[] {
  if (!messages.slice(1).some(isSystem)) return messages;
  const written: unknown[] = [];
  messages.forEach((message, position) => {
    const last = written.at(-1);
    const isUsers = isSystem(message) || dig(message, 'role') === 'user';
    // Some templates also refuse two user messages in a row.
    const joinsUser =
      dig(last, 'role') === 'user' && isUsers && (isSystem(message) || isSystem(messages[position - 1]));
    if (isSystem(last) && isSystem(message)) written.splice(-1, 1, joined('system', last, message));
    else if (joinsUser) written.splice(-1, 1, joined('user', last, message));
    else written.push(position && isSystem(message) ? { role: 'user', content: dig(message, 'content') } : message);
  });
  return written;
}
