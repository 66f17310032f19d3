import { createHash, randomUUID } from 'node:crypto';
import { type Message, messageKey } from '../../core/trace/message';

/**
 * Finds the trace for a call that names no session: the one whose first request is the longest prefix of its messages.
 * A shared system prompt or shared examples alone therefore join nothing.
 */
export class TraceJoiner {
  private readonly byOpening = new Map<string, string>();

  traceFor(messages: Message[]): string {
    const hash = createHash('sha1');
    const prefixes = messages.map((message) => hash.update(messageKey(message)).copy().digest('base64'));
    const known = prefixes.map((prefix) => this.byOpening.get(prefix)).findLast((trace) => trace);
    if (known) return known;
    const trace = randomUUID().replaceAll('-', '');
    const opening = prefixes.at(-1);
    if (opening) this.byOpening.set(opening, trace);
    return trace;
  }
}
