import * as z from 'zod/mini';
import { readTool } from '../../protocols/chat/message';
import { decode, maybe } from '../../support/decode';
import { asArray, asString, dig, isObject } from '../../support/json';
import { sum } from '../../support/lists';
import { ShapeError } from '../../support/shape-error';
import { count } from '../../support/words';
import type { ContentPart, Message } from '../../trace/message';
import { type Fields, listOf } from '../shared/fields';

const messageSchema = z.object({
  role: z.string(),
  content: z.union([z.string(), z.array(z.looseObject({ type: z.string() }))], {
    error: 'a string or an array of typed parts',
  }),
  tool_calls: maybe(z.array(z.object({ id: z.string(), function: z.string(), arguments: z.optional(z.unknown()) }))),
  tool_call_id: z.optional(z.unknown()),
  function: maybe(z.string()),
  error: z.optional(z.unknown()),
});

const rangesSchema = z.array(z.tuple([z.int(), z.int()]));
const ATTACHMENT = 'attachment://';
/** Ranges may overlap, so a small record could otherwise ask for billions. */
const MOST_MESSAGES_IN_A_CALL = 100_000;

/** Reads the messages of one sample, which keeps long strings and repeated messages once and refers to them. */
export class SampleMessages {
  private readonly pool: Message[];

  constructor(private readonly sample: Fields) {
    const list = listOf(this.message);
    this.pool = sample.child('events_data')?.optional('messages', list) ?? sample.optional('message_pool', list) ?? [];
  }

  message = (value: unknown, path: string): Message => {
    const wire = decode(messageSchema, this.resolved(value), path);
    const parts = typeof wire.content === 'string' ? [{ type: 'text', text: wire.content }] : wire.content;
    const visible = parts.filter(({ type }) => type !== 'reasoning').map(readPart);
    const texts = visible.flatMap((part) => (part.type === 'text' ? part.text : []));
    // A redacted part's `reasoning` is ciphertext.
    const reasoning = parts.map((part) => asString(dig(part, dig(part, 'redacted') ? 'summary' : 'reasoning')) ?? '');
    const toolError = asString(dig(wire.error, 'message'));
    const content = texts.length === visible.length ? texts.join('\n') : visible;
    return {
      role: wire.role,
      content: content || (toolError ?? ''),
      reasoning: reasoning.join('') || undefined,
      toolCalls: wire.tool_calls?.length
        ? wire.tool_calls.map(({ id, function: name, arguments: input }) => ({
            id,
            name,
            arguments: JSON.stringify(input ?? {}),
          }))
        : undefined,
      toolCallId: asString(wire.tool_call_id),
      name: wire.function,
    };
  };

  inputOf(event: Fields): Message[] {
    if (event.wire.input_refs == null) return listOf(this.message)(event.wire.input, event.pathOf('input'));
    const path = event.pathOf('input_refs');
    const ranges = decode(rangesSchema, event.wire.input_refs, path);
    if (ranges.some(([start, end]) => start < 0 || start > end || end > this.pool.length)) {
      throw new ShapeError(path, `has a range outside the pool of ${count(this.pool.length, 'message')}`);
    }
    if (sum(ranges, ([start, end]) => end - start) > MOST_MESSAGES_IN_A_CALL) {
      throw new ShapeError(path, `refers to more than ${count(MOST_MESSAGES_IN_A_CALL, 'message')}`);
    }
    const input: Message[] = [];
    for (const [start, end] of ranges) for (const message of this.pool.slice(start, end)) input.push(message);
    return input;
  }

  toolsOf = (event: Fields) => asArray(this.resolved(event.wire.tools)).map(readTool);

  private resolved(value: unknown): unknown {
    if (typeof value === 'string' && value.startsWith(ATTACHMENT)) {
      return asString(dig(this.sample.wire, 'attachments', value.slice(ATTACHMENT.length))) ?? value;
    }
    if (Array.isArray(value)) return value.map((item) => this.resolved(item));
    if (!isObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, this.resolved(item)]));
  }
}

function readPart(part: unknown): ContentPart {
  const text = asString(dig(part, 'text'));
  const url = asString(dig(part, 'image'));
  if (text !== undefined) return { type: 'text', text };
  return url === undefined ? { type: 'other', value: part } : { type: 'image', url };
}
