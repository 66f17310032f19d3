import * as z from 'zod/mini';
import { concatBytes, fromUtf8, toByteString, toUtf8 } from '../../support/bytes';
import { decode, maybe } from '../../support/decode';
import { asString, dig, type JsonObject, pick, tryParseJson, withoutUndefined } from '../../support/json';
import { ShapeError } from '../../support/shape-error';
import type { ToolCall } from '../../trace/message';
import type { Usage } from '../../trace/trace';
import { visibleText } from '../chat/visible-text';
import { forBridge } from '../conversion';
import { openAiError } from '../errors';
import type { Bridge, ReplyWriter } from '../protocol';
import type { Choice } from '../reducer';
import { writeEvent } from '../sse';
import { flatTools, responsesToChat, wantsLogprobs } from './convert';
import { missingReference } from './references';

const requestSchema = z.object({
  input: z.union([z.string(), z.array(z.unknown())], { error: 'a string or an array of items' }),
  instructions: maybe(z.string()),
  max_output_tokens: maybe(z.int().check(z.gte(1))),
  stream: maybe(z.boolean()),
  tools: maybe(z.array(z.object({ type: z.string() }))),
  n: maybe(z.literal(1)),
});

/** Reasoning and text are each an item with one part. */
const KINDS = {
  thinking: { item: { type: 'reasoning', summary: [] }, prefix: 'rs', part: { type: 'reasoning_text' } },
  text: { item: { type: 'message', role: 'assistant' }, prefix: 'msg', part: { type: 'output_text', annotations: [] } },
};
type Kind = keyof typeof KINDS;

const usageOf = ({ promptTokens = 0, completionTokens = 0, cachedTokens = 0, reasoningTokens = 0 }: Usage) => ({
  input_tokens: promptTokens,
  input_tokens_details: { cached_tokens: cachedTokens, cache_write_tokens: 0 },
  output_tokens: completionTokens,
  output_tokens_details: { reasoning_tokens: reasoningTokens },
  total_tokens: promptTokens + completionTokens,
});

/** Chat lists the logprobs of a whole reply, and Responses only those of the tokens that spell its text. */
function logprobsOfText({ completion }: Choice, text: string): JsonObject[] {
  const pieces = (completion?.pieces ?? []).map((piece) => piece ?? new Uint8Array());
  const wanted = toByteString(toUtf8(text));
  const start = toByteString(concatBytes(pieces)).lastIndexOf(wanted);
  let end = 0;
  return pieces.flatMap((piece, offset) => {
    end += piece.length;
    if (start < 0 || end <= start || end - piece.length >= start + wanted.length) return [];
    const top_logprobs = (completion?.alternatives?.[offset] ?? []).map((other) => ({
      token: other.text,
      bytes: [...toUtf8(other.text)],
      logprob: other.logprob,
    }));
    return { token: fromUtf8(piece), bytes: [...piece], logprob: completion?.logprobs?.[offset], top_logprobs };
  });
}

/** Writes a Chat reply as a response: whole, or as events while it grows. */
class BridgedResponse implements ReplyWriter {
  written?: JsonObject;
  private readonly createdAt = Math.floor(Date.now() / 1000);
  private readonly output: JsonObject[] = [];
  private readonly sent = { thinking: 0, text: 0 };
  private open?: { kind: Kind; id: string; text: string };
  private sequenceNumber = 0;
  private unsent = '';

  /** `request` is the client's. */
  constructor(
    private readonly id: string,
    private readonly request: JsonObject,
  ) {}

  whole(choice: Choice, usage: Usage | undefined): string {
    this.finish(choice, usage);
    return JSON.stringify(this.written);
  }

  advance(choice: Choice | undefined): string {
    this.addText(choice, false);
    return this.flush();
  }

  /** Tool calls wait for the end, since Chat may interleave them. */
  finish(choice: Choice, usage: Usage | undefined): string {
    const isCut = choice.finishReason === 'length' || choice.cutAtLimit;
    const reason = isCut ? 'max_output_tokens' : choice.finishReason === 'content_filter' && 'content_filter';
    const status = reason ? 'incomplete' : 'completed';
    const calls = choice.message.toolCalls ?? [];
    this.addText(choice, true);
    // Agents take a response with no message and no call for an unfinished turn, and ask again.
    if (!this.sent.text && !calls.length && !reason) this.openItem('text', choice);
    this.closeItem(choice, calls.length ? 'completed' : status);
    for (const call of calls) this.addCall(call, call === calls.at(-1) ? status : 'completed');
    this.written = {
      ...this.envelope(status),
      incomplete_details: reason ? { reason } : null,
      usage: usage ? usageOf(usage) : null,
    };
    this.emit(status, { response: this.written });
    return this.flush();
  }

  private envelope(status: string): JsonObject {
    return {
      id: `resp_${this.id}`,
      object: 'response',
      created_at: this.createdAt,
      status,
      error: null,
      parallel_tool_calls: true,
      tool_choice: 'auto',
      tools: [],
      ...pick(this.request, 'model', 'instructions', 'previous_response_id', 'metadata', 'reasoning', 'text', 'store'),
      ...pick(this.request, 'tools', 'tool_choice', 'parallel_tool_calls', 'temperature', 'top_p', 'max_output_tokens'),
      output: this.output,
    };
  }

  private addText(choice: Choice | undefined, final: boolean): void {
    if (!this.sequenceNumber)
      for (const type of ['created', 'in_progress']) this.emit(type, { response: this.envelope('in_progress') });
    if (!choice) return;
    const visible = visibleText(choice.message, final);
    for (const kind of ['thinking', 'text'] as const) {
      const delta = visible[kind].slice(this.sent[kind]);
      if (!delta) continue;
      const open = this.open?.kind === kind ? this.open : this.openItem(kind, choice);
      open.text += delta;
      this.sent[kind] += delta.length;
      const logprobs = kind === 'text' ? [] : undefined;
      this.emit(`${KINDS[kind].part.type}.delta`, { ...this.partPlace(open.id), delta, logprobs });
    }
  }

  private openItem(kind: Kind, choice: Choice) {
    this.closeItem(choice, 'completed');
    const { item, part, prefix } = KINDS[kind];
    const id = this.nextId(prefix);
    this.emitItem('added', { id, ...item, status: 'in_progress', content: [] });
    this.emit('content_part.added', { ...this.partPlace(id), part: { ...part, text: '' } });
    this.open = { kind, id, text: '' };
    return this.open;
  }

  private closeItem(choice: Choice, status: string): void {
    if (!this.open) return;
    const { kind, id, text } = this.open;
    const textLogprobs = () => (wantsLogprobs(this.request) ? logprobsOfText(choice, text) : []);
    const logprobs = kind === 'text' ? textLogprobs() : undefined;
    const part = withoutUndefined({ ...KINDS[kind].part, text, logprobs });
    this.emit(`${part.type}.done`, { ...this.partPlace(id), text, logprobs });
    this.emit('content_part.done', { ...this.partPlace(id), part });
    this.emitItem('done', { id, ...KINDS[kind].item, status, content: [part] });
    this.open = undefined;
  }

  private addCall(call: ToolCall, status: string): void {
    const tool = flatTools(this.request.tools).find(({ chatName }) => chatName === call.name);
    const isCustom = dig(tool?.wire, 'type') === 'custom';
    const type = isCustom ? 'custom_tool_call' : 'function_call';
    const field = isCustom ? 'input' : 'arguments';
    const text = (isCustom ? asString(dig(tryParseJson(call.arguments), 'input')) : undefined) ?? call.arguments;
    const id = this.nextId(isCustom ? 'ctc' : 'fc');
    const name = dig(tool?.wire, 'name') ?? call.name;
    const item = withoutUndefined({ id, type, call_id: call.id || `call_${id}`, name, namespace: tool?.namespace });
    const place = { item_id: id, output_index: this.output.length };
    this.emitItem('added', { ...item, [field]: '', status: 'in_progress' });
    this.emit(`${type}_${field}.delta`, { ...place, delta: text });
    this.emit(`${type}_${field}.done`, { ...place, name, [field]: text });
    this.emitItem('done', { ...item, [field]: text, status });
  }

  private nextId(prefix: string): string {
    return `${prefix}_${this.id}_${this.output.length}`;
  }

  private partPlace(id: string): JsonObject {
    return { item_id: id, output_index: this.output.length, content_index: 0 };
  }

  private emitItem(step: 'added' | 'done', item: JsonObject): void {
    this.emit(`output_item.${step}`, { output_index: this.output.length, item });
    if (step === 'done') this.output.push(item);
  }

  private emit(name: string, fields: JsonObject): void {
    const type = `response.${name}`;
    this.unsent += writeEvent({ type, sequence_number: this.sequenceNumber++, ...fields }, type);
  }

  private flush(): string {
    const events = this.unsent;
    this.unsent = '';
    return events;
  }
}

export const responsesBridge: Bridge = {
  setting: 'responses',
  // The upstream would not know a response that the bridge has lost either.
  blocksCapture: (request) =>
    missingReference(request) ? undefined : responsesToChat(request).lost.find(({ essential }) => essential)?.what,
  request(request, reasoningField) {
    const missing = missingReference(request);
    if (missing) throw new ShapeError('', missing);
    decode(requestSchema, request);
    return forBridge(responsesToChat(request, reasoningField));
  },
  reply: (id, request) => new BridgedResponse(id, request),
  notes: () => [],
  ping: ': ping\n\n',
  errorEvent(status, message) {
    // The protocol's error event is flat, but the official clients throw only on one with an `error` key.
    const { error } = openAiError(status, message);
    return writeEvent({ type: 'error', code: error.type, message, param: null, error }, 'error');
  },
};
