import { protectIntegers, restoreIntegers } from '../../../support/big-integers';
import { asArray, isObject, type JsonObject, tryParseJson } from '../../../support/json';
import { ellipsis } from '../../../support/words';
import type { ToolCall } from '../../../trace/message';
import type { Usage } from '../../../trace/trace';
import { visibleText } from '../../chat/visible-text';
import { anthropicError } from '../../errors';
import type { Choice } from '../../reducer';
import { writeEvent } from '../../sse';

const hasObjectArguments = (call: ToolCall) => isObject(tryParseJson(call.arguments));
const inputOf = (call: ToolCall) => (hasObjectArguments(call) ? call.arguments : '{}');

/** What the client will not be told: calls whose arguments it gets as `{}`. */
export function replacedArguments(choice: Choice | undefined): string[] {
  const replaced = (choice?.message.toolCalls ?? []).filter(
    (call) => call.arguments.trim() && !hasObjectArguments(call),
  );
  return replaced.map(
    (call) =>
      `The arguments of ${call.name} are not a JSON object, so the client got {}: ${ellipsis(call.arguments, 200)}`,
  );
}

function usageOf({ promptTokens = 0, cachedTokens = 0, completionTokens = 0 }: Usage = {}) {
  return {
    input_tokens: Math.max(0, promptTokens - cachedTokens),
    cache_creation_input_tokens: 0,
    cache_read_input_tokens: cachedTokens,
    output_tokens: completionTokens,
  };
}

const event = (type: string, fields: JsonObject = {}) => writeEvent({ type, ...fields }, type);

export const PING = event('ping');
export const errorEvent = (status: number, message: string) => writeEvent(anthropicError(status, message), 'error');

/** Writes a Chat reply as a Messages one: whole, or as events while it grows. */
export class BridgedReply {
  private started = false;
  private blocks = 0;
  private open?: 'thinking' | 'text';
  private readonly sent = { thinking: 0, text: 0 };

  /** `request` is the client's. */
  constructor(
    private readonly id: string,
    private readonly request: JsonObject,
  ) {}

  whole(choice: Choice, usage: Usage | undefined): string {
    const { thinking, text } = visibleText(choice.message, true);
    const content = [
      ...(thinking ? [{ type: 'thinking', thinking, signature: '' }] : []),
      ...(text ? [{ type: 'text', text }] : []),
      ...(choice.message.toolCalls ?? []).map((call, position) => ({
        ...this.toolUse(call, position),
        input: JSON.parse(protectIntegers(inputOf(call))),
      })),
    ];
    return restoreIntegers(JSON.stringify({ ...this.envelope(usage), content, ...this.stopOf(choice) }));
  }

  /** The events for what is new. Tool calls wait for the end: they can interleave, and only then show whether they parse. */
  advance(choice: Choice | undefined, usage: Usage | undefined, final = false): string {
    let events = this.started
      ? ''
      : event('message_start', {
          message: {
            ...this.envelope({ ...usage, completionTokens: 0 }),
            content: [],
            stop_reason: null,
            stop_sequence: null,
          },
        });
    this.started = true;
    const visible = choice && visibleText(choice.message, final);
    for (const kind of ['thinking', 'text'] as const) {
      const added = visible?.[kind].slice(this.sent[kind]);
      if (!added) continue;
      if (this.open !== kind)
        events +=
          this.stopBlock() +
          this.startBlock(kind === 'text' ? { type: kind, text: '' } : { type: kind, thinking: '', signature: '' });
      this.open = kind;
      this.sent[kind] += added.length;
      events += this.delta({ type: `${kind}_delta`, [kind]: added });
    }
    return events;
  }

  /** Everything that is left, through `message_stop`. */
  finish(choice: Choice, usage: Usage | undefined): string {
    let events = this.advance(choice, usage, true) + this.stopBlock();
    (choice.message.toolCalls ?? []).forEach((call, position) => {
      events += this.startBlock({ ...this.toolUse(call, position), input: {} });
      events +=
        this.delta({ type: 'input_json_delta', partial_json: inputOf(call) }) +
        event('content_block_stop', { index: this.blocks - 1 });
    });
    return (
      events + event('message_delta', { delta: this.stopOf(choice), usage: usageOf(usage) }) + event('message_stop')
    );
  }

  private envelope(usage: Usage | undefined) {
    return {
      id: `msg_${this.id}`,
      type: 'message',
      role: 'assistant',
      model: this.request.model,
      usage: usageOf(usage),
    };
  }

  private toolUse({ id, name }: ToolCall, position: number) {
    return { type: 'tool_use', id: id || `toolu_${this.id}_${position}`, name };
  }

  private stopOf({ message, finishReason, matchedStop, cutAtLimit }: Choice) {
    const last = message.toolCalls?.at(-1);
    const callIsCut = last !== undefined && (cutAtLimit || (finishReason === 'length' && !hasObjectArguments(last)));
    const sequence = asArray(this.request.stop_sequences).find((each) => each === matchedStop);
    const stop = (reason: string) => ({
      stop_reason: reason,
      stop_sequence: reason === 'stop_sequence' ? sequence : null,
    });
    if (last) return stop(callIsCut ? 'max_tokens' : 'tool_use');
    if (sequence !== undefined) return stop('stop_sequence');
    return stop(finishReason === 'length' ? 'max_tokens' : finishReason === 'content_filter' ? 'refusal' : 'end_turn');
  }

  private startBlock(block: JsonObject): string {
    return event('content_block_start', { index: this.blocks++, content_block: block });
  }

  private delta(delta: JsonObject): string {
    return event('content_block_delta', { index: this.blocks - 1, delta });
  }

  private stopBlock(): string {
    const wasOpen = this.open !== undefined;
    this.open = undefined;
    return wasOpen ? event('content_block_stop', { index: this.blocks - 1 }) : '';
  }
}
