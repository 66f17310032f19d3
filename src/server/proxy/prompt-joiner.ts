import { createHash, randomBytes } from 'node:crypto';
import type { RawPrompt } from '../../core/protocols/protocol';
import { messageText } from '../../core/trace/message';
import type { Turn } from '../../core/trace/turn';

/** The first byte keeps text from passing for ids. */
const bytesOf = ({ text, ids }: RawPrompt) =>
  ids
    ? Buffer.concat([Buffer.of(1), new Uint8Array(ids.buffer, ids.byteOffset, ids.byteLength)])
    : Buffer.from(`\0${text}`);

const hashOf = (bytes: Buffer) => createHash('sha1').update(bytes).digest('base64');
const endingAt = (bytes: Buffer, length: number) => bytes.toString('latin1', Math.max(0, length - 8), length);

/**
 * Finds the trace for a token-in call that names no session: the one whose first prompt it repeats or goes on from.
 * Prompts that only begin alike, as with a shared system prompt, join nothing.
 */
export class PromptJoiner {
  private readonly byFirstPrompt = new Map<string, string>();
  private readonly byPrefix = new Map<string, string>();
  /** The last bytes of the prefixes of each length, so that few of a prompt's prefixes need to be hashed. */
  private readonly endings = new Map<number, Set<string>>();

  traceFor(prompts: RawPrompt[]): string {
    const all = prompts.map(bytesOf);
    const known = all.map((bytes) => this.byFirstPrompt.get(hashOf(bytes)) ?? this.extended(bytes));
    // A batch is one call, so it can be in only one trace.
    const trace = known.find((each) => each) ?? randomBytes(16).toString('hex');
    for (const [position, bytes] of all.entries()) if (!known[position]) this.byFirstPrompt.set(hashOf(bytes), trace);
    return trace;
  }

  /** Lets later prompts go on from these replies. `sent` are the request's prompts. */
  noteReplies(trace: string, sent: RawPrompt[], turns: Turn[]): void {
    for (const {
      messages: [asked],
      prompt,
      reply,
      completion,
      call,
    } of turns) {
      const text = asked ? messageText(asked) : '';
      const ids = sent[0]?.ids && prompt?.ids;
      const said = messageText(reply).trimEnd();
      // Text must hold the reply too, or "Count to 10" would go on from "Count to 1".
      if (!ids && said) this.addPrefix(bytesOf({ text: text + said }), trace);
      if (!ids) continue;
      // Ids may fork inside the reply. But a call for one token scores its prompt or fills a cache, and many rollouts
      // may begin with that prompt.
      const length = call.usage?.completionTokens ?? completion?.ids.length ?? Infinity;
      if (length > 1) this.addPrefix(bytesOf({ text, ids }), trace);
      else if (completion?.ids.length)
        this.addPrefix(bytesOf({ text, ids: Int32Array.from([...ids, ...completion.ids]) }), trace);
    }
  }

  private addPrefix(bytes: Buffer, trace: string): void {
    const endings = this.endings.get(bytes.length) ?? new Set();
    this.endings.set(bytes.length, endings.add(endingAt(bytes, bytes.length)));
    this.byPrefix.set(hashOf(bytes), trace);
  }

  private extended(bytes: Buffer): string | undefined {
    const lengths = [...this.endings]
      .filter(([length, endings]) => length <= bytes.length && endings.has(endingAt(bytes, length)))
      .map(([length]) => length)
      .sort((a, b) => b - a);
    for (const length of lengths) {
      const trace = this.byPrefix.get(hashOf(bytes.subarray(0, length)));
      if (trace) return trace;
    }
    return undefined;
  }
}
