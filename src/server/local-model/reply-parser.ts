import { randomUUID } from 'node:crypto';
import { asString, dig, type JsonObject, tryParseJson } from '../../core/support/json';
import type { Message, ToolCall } from '../../core/trace/message';
import { heldBack } from './generate';

const THINK = ['<think>', '</think>'] as const;
const CALL = ['<tool_call>', '</tool_call>'] as const;

/** The arguments stay as they were sampled, so that sending them back does not fork the trace. */
function readCall(text: string): ToolCall | undefined {
  const json = tryParseJson(text);
  const name = asString(dig(json, 'name'));
  const written = /"arguments"\s*:\s*(\{.*\})\s*\}\s*$/s.exec(text)?.[1];
  const given = written && tryParseJson(written) ? written : JSON.stringify(dig(json, 'arguments') ?? {});
  return name ? { id: `call_${randomUUID().slice(0, 8)}`, name, arguments: given } : undefined;
}

/** Splits a reply into reasoning, text and tool calls as it arrives. Newlines beside the markers belong to the template. */
export class ReplyParser {
  private readonly said = { reasoning_content: '', content: '' };
  private readonly calls: ToolCall[] = [];
  private section: 'start' | 'reasoning' | 'content' | 'call';
  private followsMarker = false;
  private pending = '';

  constructor(
    prompt: string,
    private readonly findsCalls: boolean,
  ) {
    this.section = prompt.trimEnd().endsWith(THINK[0]) ? 'reasoning' : 'start';
  }

  get message(): Message {
    const { content, reasoning_content: reasoning } = this.said;
    return {
      role: 'assistant',
      content,
      reasoning: reasoning || undefined,
      toolCalls: this.calls.length ? this.calls : undefined,
    };
  }

  /** The Chat delta that `text` completes. */
  add(text: string, isLast: boolean): JsonObject {
    const delta: { reasoning_content?: string; content?: string; tool_calls?: JsonObject[] } = {};
    const say = (said: string, field: keyof ReplyParser['said'] = 'content') => {
      if (!said) return;
      this.said[field] += said;
      delta[field] = (delta[field] ?? '') + said;
      this.followsMarker = false;
    };
    const pass = (marker: string, section: ReplyParser['section']) => {
      this.pending = this.pending.slice(this.pending.indexOf(marker) + marker.length);
      this.section = section;
      this.followsMarker = true;
    };

    for (this.pending += text; ; ) {
      if (this.section === 'start') {
        if (!isLast && THINK[0].startsWith(this.pending.trimStart())) return delta;
        if (this.pending.trimStart().startsWith(THINK[0])) pass(THINK[0], 'reasoning');
        else this.section = 'content';
      } else if (this.section === 'call') {
        const end = this.pending.indexOf(CALL[1]);
        if (end < 0) {
          if (isLast) say(CALL[0] + this.pending);
          return delta;
        }
        const call = readCall(this.pending.slice(0, end));
        if (call) {
          const { id, name, arguments: given } = call;
          delta.tool_calls = [
            ...(delta.tool_calls ?? []),
            { index: this.calls.push(call) - 1, id, type: 'function', function: { name, arguments: given } },
          ];
        } else say(CALL[0] + this.pending.slice(0, end + CALL[1].length));
        pass(CALL[1], 'content');
      } else {
        const [field, marker, next] =
          this.section === 'reasoning'
            ? (['reasoning_content', THINK[1], 'content'] as const)
            : (['content', this.findsCalls ? CALL[0] : undefined, 'call'] as const);
        if (this.followsMarker) this.pending = this.pending.replace(/^\n+/, '');
        const end = marker ? this.pending.indexOf(marker) : -1;
        const held = end >= 0 ? this.pending.length - end : marker && !isLast ? heldBack(this.pending, [marker]) : 0;
        const open = this.pending.slice(0, this.pending.length - held);
        const certain = marker && (end >= 0 || !isLast) ? open.replace(/\n+$/, '') : open;
        say(certain, field);
        this.pending = this.pending.slice(certain.length);
        if (!marker || end < 0) return delta;
        pass(marker, next);
      }
    }
  }
}
