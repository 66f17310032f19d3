import * as z from 'zod/mini';
import { decode, maybe } from '../../support/decode';
import { asArray, asNumber, asString, dig, isObject, type JsonObject, pick, tryParseJson } from '../../support/json';
import { ellipsis } from '../../support/words';
import { type Message, messageText } from '../../trace/message';
import type { TraceError, Usage } from '../../trace/trace';
import { readLogprobEntries } from '../chat/logprob-entries';
import { TokenLog } from '../chat/token-log';
import { checkForLeak, type FaultLog } from '../faults';
import { type Answer, type Choice, type Reducer, readError } from '../reducer';
import type { SseEvent } from '../sse';
import { wantsLogprobs } from './convert';
import { readOutput, readResponsesRequest } from './items';
import { StreamedOutput } from './output';

const responseSchema = z.looseObject({ output: maybe(z.array(z.unknown())) });
const bodySchema = z.looseObject({ output: z.array(z.unknown()) });

/** The settings that a response repeats. */
const ECHOED = ['temperature', 'top_p', 'max_output_tokens', 'top_logprobs', 'reasoning', 'tool_choice'];

const partsOf = (item: unknown) => asArray(dig(item, 'content'));
const logprobsOf = (item: unknown) => partsOf(item).flatMap((part) => asArray(dig(part, 'logprobs')));
const channelOf = (type: unknown) => (type === 'message' ? 'content' : String(type));

/** OpenAI Responses. Until a stream's last event repeats the whole response, the reply is what its deltas have built. */
export class ResponsesReducer implements Reducer {
  error?: TraceError;
  terminated = false;
  private response?: JsonObject;
  private finalOutput?: unknown[];
  private readonly streamed: StreamedOutput;
  private tokens: TokenLog;
  private lastSequenceNumber?: number;
  private lastTextFrame = 0;

  constructor(
    private readonly request: JsonObject,
    private readonly faults: FaultLog,
    private readonly dropsAlternatives = false,
  ) {
    this.streamed = new StreamedOutput(faults);
    this.tokens = new TokenLog(faults, dropsAlternatives);
  }

  get isWhole(): boolean {
    return this.terminated;
  }

  get model(): string | undefined {
    return asString(this.response?.model);
  }

  get usage(): Usage | undefined {
    if (!this.response?.usage) return undefined;
    const tokens = (...keys: string[]) => asNumber(dig(this.response, 'usage', ...keys));
    return {
      promptTokens: tokens('input_tokens'),
      completionTokens: tokens('output_tokens'),
      cachedTokens: tokens('input_tokens_details', 'cached_tokens'),
      reasoningTokens: tokens('output_tokens_details', 'reasoning_tokens'),
    };
  }

  private get output(): unknown[] {
    return this.finalOutput ?? this.streamed.items;
  }

  event(event: SseEvent, json: unknown): number {
    // Gateways add [DONE], and clients pass over it.
    if (json === undefined) return 0;
    const type = asString(dig(json, 'type')) ?? event.name ?? '';
    this.checkSequence(asNumber(dig(json, 'sequence_number')));
    if (!type.startsWith('response.')) {
      // This protocol's own error event is flat, and its `code` is a word.
      const flat = { error: { type: dig(json, 'code'), message: dig(json, 'message') } };
      this.fail(readError(json) ?? (type === 'error' ? readError(flat) : undefined));
      return 0;
    }
    if (this.terminated) {
      this.faults.add('data-after-end', `${type} came after the response had ended, and is left out.`);
      return 0;
    }
    if (!this.response && type !== 'response.created')
      this.faults.add(
        'stream-block-order',
        `Expected response.created, found ${type}. OpenAI's client throws on this.`,
      );
    this.response ??= {};
    if (/^response\.(created|queued|in_progress|completed|incomplete|failed)$/.test(type)) {
      this.readEnvelope(type, dig(json, 'response'));
      return 0;
    }
    const entries = type.endsWith('.delta') ? readLogprobEntries(dig(json, 'logprobs'), 'logprobs') : [];
    const extended = this.streamed.apply(type.slice('response.'.length), json);
    if (extended === 'message') this.lastTextFrame = this.faults.frame;
    return this.tokens.add(undefined, entries, undefined) || Number(extended !== undefined);
  }

  body(json: unknown): void {
    const error = this.errorIn(json);
    this.fail(error);
    if (error && !dig(json, 'output')) return;
    const response = decode(bodySchema, json);
    readOutput(response.output);
    this.response = response;
    this.finalOutput = response.output;
    this.terminated = true;
  }

  close(whole: boolean): void {
    this.placeTokens();
    const [choice] = this.choices();
    if (!whole || !choice || this.response?.background) return;
    const text = messageText(choice.message);
    checkForLeak(text, this.faults, this.lastTextFrame);
    if (!this.usage) this.faults.add('usage-missing', 'The response ended without usage.');
    if (text && wantsLogprobs(this.request) && !this.tokens.length)
      this.faults.add('logprobs-missing', 'Logprobs were asked for, but none came.', this.lastTextFrame);
    const broken = choice.message.toolCalls?.find(
      (call) => !call.type && call.arguments.trim() && tryParseJson(call.arguments) === undefined,
    );
    if (broken && this.streamed.items.length && choice.finishReason !== 'length')
      this.faults.add(
        'stream-tool-delta',
        `A call's arguments are not one JSON value: ${ellipsis(broken.arguments, 120)}`,
      );
  }

  choices(): Choice[] {
    const { output } = this;
    if (!output.length && (!this.terminated || this.error)) return [];
    const message = readOutput(output);
    return [{ index: 0, message, ...this.finishOf(message), completion: this.tokens.snapshot() }];
  }

  answers(): Answer[] {
    const response = this.response ?? {};
    // A response repeats its request's settings, though not its input.
    const repeated = Object.keys(this.request).length
      ? {}
      : {
          ...readResponsesRequest(pick(response, 'instructions', 'tools')),
          call: { sampling: pick(response, ...ECHOED), start: asNumber(response.created_at) },
        };
    return this.choices().map((choice) => ({ ...choice, ...repeated, usage: this.usage }));
  }

  assembled(): JsonObject {
    return { ...this.response, output: this.output };
  }

  private finishOf({ toolCalls }: Message): Pick<Choice, 'finishReason' | 'ownFinishReason'> {
    const { status = this.terminated ? 'completed' : undefined } = this.response ?? {};
    const cutBy = asString(dig(this.response, 'incomplete_details', 'reason'));
    if (cutBy) return { finishReason: /^max_(output_)?tokens$/.test(cutBy) ? 'length' : cutBy, ownFinishReason: cutBy };
    if (status === 'incomplete') return { finishReason: status };
    if (status !== 'completed') return {};
    if (this.output.flatMap(partsOf).some((part) => dig(part, 'type') === 'refusal'))
      return { finishReason: 'refusal' };
    // Calls that the server ran itself are followed by its answer, and leave the client nothing to do.
    const awaitsClient =
      toolCalls?.some(({ type }) => !type) || (toolCalls && dig(this.output.at(-1), 'type') !== 'message');
    return { finishReason: awaitsClient ? 'tool_calls' : 'stop' };
  }

  private errorIn(response: unknown): TraceError | undefined {
    const error = readError(response);
    if (error) return { ...error, type: asString(dig(response, 'error', 'code')) ?? error.type };
    if (dig(response, 'status') !== 'failed') return undefined;
    return { type: 'UpstreamError', message: 'The response failed, and gave no reason.' };
  }

  private fail(error: TraceError | undefined): void {
    if (error) this.faults.add('error-in-200', `An error came with HTTP 200: ${error.message}`);
    this.error ??= error;
  }

  private checkSequence(number: number | undefined): void {
    const last = this.lastSequenceNumber;
    if (number !== undefined && last !== undefined && number !== last + 1)
      this.faults.add('sequence-number-skipped', `Event ${number} follows event ${last}.`);
    this.lastSequenceNumber = number ?? last;
  }

  private readEnvelope(type: string, json: unknown): void {
    const response = decode(responseSchema, json, 'response');
    const { output } = response;
    const earlierId = this.response?.id;
    if (earlierId && response.id !== earlierId)
      this.faults.add('id-changed', `The response's id changed from ${earlierId} to ${response.id}.`);
    if (type === 'response.created' && !output)
      this.faults.add(
        'message-start-incomplete',
        'response.created lacks "output". OpenAI\'s stream helpers throw on this.',
      );
    const ending = /completed|incomplete|failed/.exec(type)?.[0];
    const { items } = this.streamed;
    if (ending && ending !== 'failed' && items.length) this.streamed.compare(items, output ?? [], type);
    if (ending && output?.length) {
      readOutput(output);
      this.finalOutput = output;
    }
    this.response = ending ? { status: ending, ...response } : response;
    this.terminated = ending !== undefined;
    this.fail(this.errorIn(this.response));
  }

  /** Only a message's text has logprobs, so the tokens of every other item are gaps between them. */
  private placeTokens(): void {
    const tokens = new TokenLog(this.faults, this.dropsAlternatives);
    for (const item of this.output) {
      const entries = readLogprobEntries(logprobsOf(item).filter(isObject), 'logprobs');
      tokens.add(undefined, entries, { channel: channelOf(dig(item, 'type')), text: '' });
    }
    // Some servers list them only in the deltas.
    if (tokens.length >= this.tokens.length) this.tokens = tokens;
    const counted = this.usage?.completionTokens;
    this.tokens.close(counted === undefined ? undefined : Math.max(0, counted - this.tokens.length), false);
  }
}
