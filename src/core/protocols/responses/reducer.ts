import { decode, jsonObject } from '../../support/decode';
import { asArray, asNumber, asString, dig, type JsonObject } from '../../support/json';
import type { Message } from '../../trace/message';
import type { TraceError, Usage } from '../../trace/trace';
import { readLogprobEntries } from '../chat/logprob-entries';
import { TokenLog } from '../chat/token-log';
import type { FaultLog } from '../faults';
import { type Answer, type Choice, type Reducer, readError } from '../reducer';
import type { SseEvent } from '../sse';
import { asOneReply, readItems, readResponsesRequest, readResponsesSampling } from './items';

function finishReasonOf(response: JsonObject, reply: Message): string | undefined {
  const cutBy = asString(dig(response, 'incomplete_details', 'reason'));
  if (cutBy) return cutBy === 'max_output_tokens' ? 'length' : cutBy;
  if (response.status !== 'completed') return undefined;
  return reply.toolCalls ? 'tool_calls' : 'stop';
}

/** A stream's last event holds the whole response. Until then, the reply is the items that are done. */
export class ResponsesReducer implements Reducer {
  error?: TraceError;
  terminated = false;
  private response: JsonObject = {};
  private choice?: Choice;

  constructor(
    private readonly request: JsonObject,
    private readonly faults: FaultLog,
  ) {}

  get isWhole(): boolean {
    return this.terminated;
  }

  get model(): string | undefined {
    return asString(this.response.model);
  }

  get usage(): Usage {
    const tokens = (...keys: string[]) => asNumber(dig(this.response, 'usage', ...keys));
    return {
      promptTokens: tokens('input_tokens'),
      completionTokens: tokens('output_tokens'),
      cachedTokens: tokens('input_tokens_details', 'cached_tokens'),
      reasoningTokens: tokens('output_tokens_details', 'reasoning_tokens'),
    };
  }

  event(_event: SseEvent, json: unknown): number {
    const type = asString(dig(json, 'type')) ?? '';
    if (type === 'error') this.error ??= readError(json) ?? readError({ error: json });
    else if (type === 'response.output_item.done') {
      this.read({ ...this.response, output: [...asArray(this.response.output), dig(json, 'item')] });
    } else if (dig(json, 'response')) this.read(dig(json, 'response'));
    this.terminated ||= /^response\.(completed|incomplete|failed)$/.test(type);
    return Number(type.endsWith('.delta'));
  }

  body(json: unknown): void {
    this.read(json);
    this.terminated = true;
  }

  close(): void {}

  choices(): Choice[] {
    return this.choice ? [this.choice] : [];
  }

  answers(): Answer[] {
    // A response repeats its request's settings, though not its input.
    const settings = Object.keys(this.request).length ? this.request : this.response;
    const repeated =
      settings === this.response
        ? readResponsesRequest({ ...settings, instructions: asString(settings.instructions) })
        : {};
    const call = { sampling: readResponsesSampling(settings), start: asNumber(this.response.created_at) };
    return this.choices().map((choice) => ({ ...choice, ...repeated, usage: this.usage, call }));
  }

  assembled(): JsonObject {
    return this.response;
  }

  private read(json: unknown): void {
    const response = decode(jsonObject, json, 'response');
    const items = readItems(response.output ?? [], 'output').filter(({ role }) => role === 'assistant');
    const entries = asArray(response.output)
      .flatMap((item) => asArray(dig(item, 'content')))
      .flatMap((part) => asArray(dig(part, 'logprobs')));
    const tokens = new TokenLog(this.faults);
    tokens.add(undefined, readLogprobEntries(entries, 'output.logprobs'), undefined);
    const message = asOneReply(items);
    const finishReason = finishReasonOf(response, message);
    if (items.length) this.choice = { index: 0, message, finishReason, completion: tokens.snapshot() };
    this.response = response;
    this.error ??= readError(response);
  }
}
