import * as z from 'zod/mini';
import { decode, jsonObject, maybe } from '../../support/decode';
import { asArray, asNumber, asString, dig, type JsonObject, tryParseJson } from '../../support/json';
import { ellipsis } from '../../support/words';
import { messageText } from '../../trace/message';
import type { TraceError, Usage } from '../../trace/trace';
import { checkForLeak, type FaultLog } from '../faults';
import { type Answer, type Choice, type Reducer, readError } from '../reducer';
import type { SseEvent } from '../sse';
import { type Block, readAssistantBlocks } from './message';

const blockSchema = z.looseObject({ type: z.string() });
const index = z.int().check(z.gte(0));
const startSchema = z.object({
  message: z.looseObject({ content: maybe(z.array(blockSchema)), usage: maybe(jsonObject) }),
});
const bodySchema = z.looseObject({ content: z.array(blockSchema) });
const blockStartSchema = z.object({ index, content_block: blockSchema });
const blockDeltaSchema = z.object({ index, delta: blockSchema });
const blockStopSchema = z.object({ index });
const messageDeltaSchema = z.object({ delta: maybe(jsonObject), usage: maybe(jsonObject) });

/** For each delta type: the field it appends to, and the block types it may be sent to. */
const DELTAS = new Map([
  ['text_delta', { field: 'text', blocks: ['text'] }],
  ['thinking_delta', { field: 'thinking', blocks: ['thinking'] }],
  ['signature_delta', { field: 'signature', blocks: ['thinking'] }],
  ['citations_delta', { field: 'citation', blocks: ['text'] }],
  ['input_json_delta', { field: 'partial_json', blocks: ['tool_use', 'server_tool_use', 'mcp_tool_use'] }],
]);

const FINISH_REASONS = new Map([
  ['end_turn', 'stop'],
  ['stop_sequence', 'stop'],
  ['tool_use', 'tool_calls'],
  ['max_tokens', 'length'],
  ['model_context_window_exceeded', 'length'],
]);

/** A model thinks at the start of its turn, and need not again after a tool's result, a pause or a prefill. */
function resumesTurn(request: JsonObject): boolean {
  const last = asArray(request.messages).findLast((message) => dig(message, 'role') !== 'system');
  return (
    dig(last, 'role') === 'assistant' ||
    asArray(dig(last, 'content')).some((block) => dig(block, 'type') === 'tool_result')
  );
}

/** Anthropic Messages. Events out of order are named as faults and still applied, so the reply can be read. */
export class MessagesReducer implements Reducer {
  error?: TraceError;
  terminated = false;
  private message: JsonObject = {};
  private readonly blocks = new Map<number, Block>();
  private readonly writtenInputs = new Map<Block, string>();
  private readonly open = new Set<number>();
  private phase: 'before' | 'blocks' | 'ending' = 'before';
  private lastTextFrame = 0;
  private endingFrame = 0;

  constructor(
    private readonly request: JsonObject,
    private readonly faults: FaultLog,
  ) {}

  get model(): string | undefined {
    return asString(this.message.model);
  }

  get isWhole(): boolean {
    return this.terminated;
  }

  private get finished(): boolean {
    return typeof this.message.stop_reason === 'string';
  }

  get usage(): Usage | undefined {
    const counted = (key: string) => asNumber(dig(this.message, 'usage', key));
    if (!this.message.usage) return undefined;
    // Unlike Chat's, this input count leaves cached tokens out.
    const cached = (counted('cache_read_input_tokens') ?? 0) + (counted('cache_creation_input_tokens') ?? 0);
    const input = counted('input_tokens');
    return {
      promptTokens: input === undefined ? undefined : input + cached,
      completionTokens: counted('output_tokens'),
      cachedTokens: counted('cache_read_input_tokens'),
    };
  }

  event(event: SseEvent, json: unknown): number {
    if (json === undefined) {
      this.faults.add('done-in-messages-stream', '[DONE] belongs to Chat Completions, not to this protocol.');
      return 0;
    }
    if (this.readFailure(json)) return 0;
    const type = asString(dig(json, 'type')) ?? event.name ?? '';
    if (event.name !== type) {
      this.faults.add(
        'event-name-mismatch',
        `The ${type} frame is named "${event.name ?? ''}". Anthropic's client goes by that name.`,
      );
    }
    if (!/^(message_(start|delta|stop)|content_block_(start|delta|stop))$/.test(type)) return 0;
    if (this.terminated) {
      this.outOfOrder(`${type} came after message_stop, and is left out.`);
      return 0;
    }
    if (type === 'message_start') this.startMessage(json);
    else if (this.phase === 'before') {
      this.outOfOrder(`Expected message_start, found ${type}. Anthropic's client throws on this.`);
      this.phase = 'blocks';
    }
    if (type === 'content_block_start') this.startBlock(json);
    else if (type === 'content_block_delta') return this.extendBlock(json);
    else if (type === 'content_block_stop') this.stopBlock(json);
    else if (type === 'message_delta') this.endMessage(json);
    else if (type === 'message_stop') {
      if (this.phase !== 'ending') this.outOfOrder('Expected message_delta before message_stop.');
      this.terminated = true;
    }
    return 0;
  }

  body(json: unknown): void {
    if (this.readFailure(json)) return;
    const message = decode(bodySchema, json);
    this.message = message;
    for (const [position, block] of message.content.entries()) this.blocks.set(position, block);
    this.checkStop(message);
    this.terminated = true;
  }

  close(whole: boolean): void {
    for (const [block, written] of this.writtenInputs) {
      const input = written.trim() ? tryParseJson(written) : block.input;
      block.input = input ?? {};
      if (whole && written.trim() && input === undefined && this.message.stop_reason !== 'max_tokens') {
        this.faults.add(
          'stream-tool-delta',
          `A tool's input is not one JSON value: ${ellipsis(written, 120)}`,
          this.endingFrame,
        );
      }
    }
    const [choice] = this.choices();
    if (!whole || !choice) return;
    checkForLeak(messageText(choice.message), this.faults, this.lastTextFrame);
    if (this.usage?.promptTokens === 0) this.faults.add('input-tokens-zero', 'Usage gives a prompt of 0 tokens.', 0);
    const thinking = dig(this.request, 'thinking', 'type');
    const thought = this.ordered().some((block) => block.type.endsWith('thinking'));
    const owesThought = thinking === 'enabled' && !resumesTurn(this.request) && this.message.stop_reason !== 'refusal';
    if (thought ? thinking === 'disabled' : owesThought) {
      this.faults.add(
        'thinking-ignored',
        `Thinking was ${thinking}, but the reply has ${thought ? 'some' : 'none'}.`,
        0,
      );
    }
  }

  choices(): Choice[] {
    if (!this.blocks.size && !this.finished) return [];
    const reason = asString(this.message.stop_reason);
    const message = readAssistantBlocks(this.ordered(), this.writtenInputs);
    return [{ index: 0, message, finishReason: FINISH_REASONS.get(reason ?? '') ?? reason, ownFinishReason: reason }];
  }

  answers(): Answer[] {
    return this.choices().map((choice) => ({ ...choice, usage: this.usage }));
  }

  assembled(): JsonObject {
    return { type: 'message', role: 'assistant', ...this.message, content: this.ordered() };
  }

  private ordered(): Block[] {
    return [...this.blocks].sort(([a], [b]) => a - b).map(([, block]) => block);
  }

  private outOfOrder(message: string): void {
    this.faults.add('stream-block-order', message);
  }

  private readFailure(json: unknown): boolean {
    const error = readError(json);
    if (error) this.faults.add('error-in-200', `An error came with HTTP 200: ${error.message}`);
    this.error ??= error;
    return error !== undefined;
  }

  private startMessage(json: unknown): void {
    const { message } = decode(startSchema, json);
    if (this.phase !== 'before') this.outOfOrder('message_start came twice, or after other events.');
    else this.phase = 'blocks';
    if (!message.type || !message.role)
      this.faults.add('message-start-incomplete', 'message_start lacks "type" or "role".');
    this.message = { ...message, ...this.message };
    for (const [position, block] of (message.content ?? []).entries()) this.blocks.set(position, block);
  }

  private startBlock(json: unknown): void {
    const { index, content_block: block } = decode(blockStartSchema, json);
    const [stillOpen] = this.open;
    if (this.blocks.has(index)) this.outOfOrder(`Block ${index} was started twice.`);
    else if (stillOpen !== undefined) this.outOfOrder(`Block ${index} starts before block ${stillOpen} has stopped.`);
    else if (index !== this.blocks.size) this.outOfOrder(`Expected block ${this.blocks.size}, found block ${index}.`);
    else if (this.phase === 'ending') this.outOfOrder(`Block ${index} starts after message_delta.`);
    if (!this.blocks.has(index)) this.blocks.set(index, block);
    if (block.type.endsWith('tool_use')) this.writtenInputs.set(block, '');
    this.open.add(index);
  }

  private extendBlock(json: unknown): number {
    const { index, delta } = decode(blockDeltaSchema, json);
    const kind = DELTAS.get(delta.type);
    if (!this.open.has(index)) this.outOfOrder(`A ${delta.type} came for block ${index}, which is not open.`);
    const block = this.blocks.get(index) ?? { type: kind?.blocks[0] ?? 'unknown' };
    this.blocks.set(index, block);
    if (!kind) {
      block.unknown_deltas = [...asArray(block.unknown_deltas), delta];
      return 0;
    }
    if (!kind.blocks.includes(block.type))
      this.outOfOrder(`A ${delta.type} came for block ${index}, which is ${block.type}.`);
    const text = asString(delta[kind.field]) ?? '';
    if (kind.field === 'citation') block.citations = [...asArray(block.citations), delta.citation];
    else if (kind.field === 'signature') block.signature = text;
    else if (kind.field === 'partial_json') this.writtenInputs.set(block, (this.writtenInputs.get(block) ?? '') + text);
    else block[kind.field] = (asString(block[kind.field]) ?? '') + text;
    if (kind.field === 'text') this.lastTextFrame = this.faults.frame;
    return Number(text !== '' && kind.field !== 'signature');
  }

  private stopBlock(json: unknown): void {
    const { index } = decode(blockStopSchema, json);
    if (!this.open.delete(index)) this.outOfOrder(`Block ${index} was stopped, but is not open.`);
  }

  private endMessage(json: unknown): void {
    const { delta = {}, usage = {} } = decode(messageDeltaSchema, json);
    const [stillOpen] = this.open;
    if (stillOpen !== undefined) this.outOfOrder(`Block ${stillOpen} was never stopped.`);
    this.phase = 'ending';
    this.endingFrame = this.faults.frame;
    this.checkStop(delta);
    // Counts are totals, so each one that is given replaces the earlier.
    const given = Object.entries(usage).filter(([, value]) => value !== null);
    const earlier = Object.entries(dig(this.message, 'usage') ?? {});
    this.message = { ...this.message, ...delta, usage: Object.fromEntries([...earlier, ...given]) };
  }

  private checkStop(ending: JsonObject): void {
    if (!('stop_sequence' in ending)) {
      this.faults.add('stop-sequence-key-missing', '"stop_sequence" is absent, where the format has null.');
    } else if (ending.stop_sequence && ending.stop_reason === 'end_turn') {
      this.faults.add('stop-sequence-unreported', 'A stop sequence matched, but stop_reason is "end_turn".');
    }
  }
}
