import { decodeTokenIds, joinPath } from '../../support/decode';
import { asArray, asNumber, asString, dig, type JsonObject } from '../../support/json';
import { sum } from '../../support/lists';
import { ShapeError } from '../../support/shape-error';
import { count } from '../../support/words';
import type { TraceError, Usage } from '../../trace/trace';
import type { FaultLog } from '../faults';
import { type Answer, type Choice, type Reducer, readError } from '../reducer';
import type { SseEvent } from '../sse';
import { withWeightVersions } from '../weight-versions';
import { ChoiceState } from './choice-state';
import { type ChunkChoice, readChunk } from './chunk';
import { checkEntries } from './entry-checks';
import { readLogprobEntries } from './logprob-entries';
import { writeChatMessage } from './message';
import { describeShortfall } from './token-log';
import { readTokenData } from './training-metadata';

export function readUsage(wire: unknown): Usage {
  return {
    promptTokens: asNumber(dig(wire, 'prompt_tokens')),
    completionTokens: asNumber(dig(wire, 'completion_tokens')),
    cachedTokens: asNumber(dig(wire, 'prompt_tokens_details', 'cached_tokens')),
    reasoningTokens: asNumber(
      dig(wire, 'completion_tokens_details', 'reasoning_tokens') ?? dig(wire, 'reasoning_tokens'),
    ),
  };
}

export const idsIn = (value: unknown, path: string) =>
  value === undefined || value === null ? undefined : decodeTokenIds(value, path);

/** SGLang 0.5.15 has a reply's ids only here, as `[logprob, id, text]`. */
function idsInMetaInfo(info: unknown): unknown[] | undefined {
  const entries = dig(info, 'output_token_logprobs');
  return Array.isArray(entries) ? entries.map((entry) => dig(entry, 1)) : undefined;
}

/** Chat Completions. A JSON reply is read as a stream of one chunk. */
export class ChatReducer implements Reducer {
  model?: string;
  usage?: Usage;
  error?: TraceError;
  terminated = false;
  promptIds?: Int32Array;
  private readonly states = new Map<number, ChoiceState>();
  /** llama.cpp follows each choice's last chunk with that choice's own usage. */
  private readonly usageAfter = new Map<ChoiceState, Usage>();
  private readonly finishFrames = new Map<ChoiceState, number>();
  private lastFinished?: ChoiceState;
  /** llama.cpp counts tokens in `timings` even when usage was not asked for. */
  private timedTokens?: number;
  private streamed = false;
  /** Usage came after the last output, which a running total does not. */
  private hasClosingUsage = false;
  private id?: string;
  private created?: unknown;
  private wireUsage?: unknown;
  private metadata?: unknown;
  private wholeBody?: JsonObject;

  constructor(
    private readonly request: JsonObject,
    private readonly faults: FaultLog,
    private readonly dropsAlternatives = false,
  ) {}

  /** A reply whose choices have all finished is whole without `[DONE]`. Some servers send that and never a finish reason. */
  get isWhole(): boolean {
    const states = this.ordered();
    if (states.some((state) => state.finishReason)) return states.every((state) => state.finishReason);
    const owesUsage = this.asksForUsage && !this.hasClosingUsage;
    return this.terminated && !owesUsage && states.some((state) => state.hasReply);
  }

  private get asksForUsage(): boolean {
    return dig(this.request, 'stream_options', 'include_usage') === true;
  }

  private get limit(): number | undefined {
    return asNumber(this.request.max_completion_tokens ?? this.request.max_tokens);
  }

  event(event: SseEvent, json: unknown): number {
    this.streamed = true;
    if (this.terminated) {
      if (dig(json, 'choices', 0) || dig(json, 'usage') || readError(json))
        this.faults.add('data-after-end', 'Data came after [DONE]. Clients never see it, and it is left out here.');
      return 0;
    }
    if (json === undefined) this.terminated = true;
    if (json === undefined || this.readFailure(json)) return 0;
    return this.addChunk(event.name === 'sglext_ids' && !dig(json, 'sglext') ? { sglext: json } : json);
  }

  body(json: unknown): void {
    if (this.readFailure(json)) return;
    if (!asArray(dig(json, 'choices')).length)
      throw ShapeError.expected('choices', 'at least one choice', dig(json, 'choices'));
    const first = dig(json, 'choices', 0);
    if (!dig(first, 'message') && !dig(first, 'delta'))
      throw ShapeError.expected('choices[0].message', 'an object', undefined);
    this.addChunk(json);
    this.wholeBody = json as JsonObject;
    this.terminated = true;
  }

  close(whole: boolean): void {
    if (!whole) return;
    const states = this.ordered();
    this.countTokens(states);
    for (const state of states) state.check(this.request, this.streamed, this.finishFrames.get(state) ?? 0);
    if (this.streamed && !this.lastFinished) this.noteMissingReason();
    if (this.streamed && !this.usage && this.asksForUsage) {
      this.faults.add('usage-missing', 'Usage was asked for but never came, so dropped tokens cannot be counted.');
    }
    if (
      dig(this.request, 'chat_template_kwargs', 'enable_thinking') === false &&
      states.some((state) => state.reasoning.trim())
    ) {
      this.faults.add('thinking-ignored', 'Thinking was switched off, but the reply has reasoning.', 0);
    }
    if (states.some((state) => state.tokens.entryCount && (state.reasoning || state.message().toolCalls))) {
      this.faults.add(
        'logprobs-outside-content',
        'Logprobs cover reasoning or tool calls too, so they do not add up to "content".',
        0,
      );
    }
  }

  choices(): Choice[] {
    return this.ordered().map((state) => ({
      index: state.index,
      message: state.message(),
      finishReason: state.finishReason,
      completion: state.tokens.snapshot(),
      matchedStop: state.matchedStop,
      cutAtLimit: state.cutAtLimit,
    }));
  }

  answers(whole: boolean, optionalFlags: string[]): Answer[] {
    const { streamed, promptIds, metadata } = this;
    // What was asked for cannot be held against a reply that never finished.
    const request = whole ? { ...this.request } : {};
    // A stock server ignores these flags. Only a response that shows it knows one is held to it.
    // vLLM gives only the prompt's ids when it hides reasoning.
    const showsIds = promptIds !== undefined && this.ordered().some((state) => state.tokens.hasIdArray);
    if (optionalFlags.includes('logprobs') && !metadata) request.logprobs = false;
    if (optionalFlags.includes('return_training_metadata') && !metadata) request.return_training_metadata = false;
    if (optionalFlags.includes('return_token_ids') && !showsIds) request.return_token_ids = false;
    return this.ordered().map((state) => {
      const data = readTokenData({
        request,
        streamed,
        hasReply: state.hasReply,
        promptIds,
        metadata,
        tokens: state.tokens,
        arrays: state.arrays,
      });
      const counted = state.tokens.hasIdArray
        ? { promptTokens: promptIds?.length, completionTokens: state.tokens.length, countedFromIds: true }
        : undefined;
      const usage = this.ownUsage(state) ?? counted ?? (this.usage && { promptTokens: this.usage.promptTokens });
      const completion = withWeightVersions(data.completion, state.versionsIn);
      return {
        ...data,
        completion,
        index: state.index,
        message: state.message(),
        finishReason: state.finishReason,
        usage,
      };
    });
  }

  assembled(): JsonObject {
    if (this.wholeBody) return this.wholeBody;
    return {
      id: this.id,
      object: 'chat.completion',
      created: this.created,
      model: this.model,
      choices: this.ordered().map((state) => ({
        index: state.index,
        message: writeChatMessage(state.message(), state.reasoningField),
        finish_reason: state.finishReason ?? null,
        stop_reason: state.matchedStop,
      })),
      usage: this.wireUsage,
    };
  }

  private ordered(): ChoiceState[] {
    return [...this.states.values()].sort((a, b) => a.index - b.index);
  }

  private noteMissingReason(): void {
    const opening = 'The stream closed with [DONE] and no finish reason';
    const { limit } = this;
    if (limit !== undefined && this.usage?.completionTokens === limit * this.states.size)
      this.faults.add('end-unconfirmed', `${opening}. It used all ${count(limit, 'token')} allowed, so it may be cut.`);
    else if (this.hasClosingUsage)
      this.faults.add('finish-reason-missing', `${opening}. Its usage shows that it ended.`);
    else this.faults.add('end-unconfirmed', `${opening} or closing usage, so it may be incomplete.`);
  }

  private readFailure(json: unknown): boolean {
    const error = readError(json);
    if (error) this.faults.add('error-in-200', `An error came with HTTP 200: ${error.message}`);
    this.error ??= error;
    return error !== undefined;
  }

  private addChunk(json: unknown): number {
    const chunk = readChunk(json);
    if (chunk.id && this.id && chunk.id !== this.id)
      this.faults.add('id-changed', `The id changed from ${this.id} to ${chunk.id}.`);
    this.id ||= chunk.id;
    this.model ||= chunk.model;
    this.created ??= chunk.created;
    this.metadata ??= chunk.training_metadata;
    this.promptIds ??= idsIn(chunk.prompt_token_ids ?? dig(chunk.sglext, 'input_ids'), 'prompt_token_ids');
    const output = sum((chunk.choices ?? []).entries(), ([position, choice]) => this.readChoice(choice, position));
    asArray(dig(chunk.sglext, 'output_ids')).forEach((ids, index) => {
      const state = this.states.get(index);
      state?.tokens.replaceIds(
        decodeTokenIds(ids, joinPath('sglext.output_ids', index)),
        state.finishReason,
        state.matchedStop,
      );
    });
    // SGLang gives the first choice's versions only.
    const first = this.states.get(0);
    if (first) first.versionsIn ??= chunk.metadata ?? undefined;
    this.timedTokens = asNumber(dig(chunk.timings, 'predicted_n')) ?? this.timedTokens;
    if (output || chunk.usage) this.hasClosingUsage = !output;
    if (chunk.usage) {
      // Running totals replace each other; they are never added up.
      this.wireUsage = chunk.usage;
      this.usage = readUsage(chunk.usage);
      if (this.lastFinished && !chunk.choices?.length) this.usageAfter.set(this.lastFinished, this.usage);
    }
    return output;
  }

  private readChoice(wire: ChunkChoice, position: number): number {
    const path = joinPath('choices', position);
    const ids = idsIn(wire.token_ids ?? wire.response_token_ids ?? idsInMetaInfo(wire.meta_info), `${path}.token_ids`);
    const entries = readLogprobEntries(dig(wire.logprobs, 'content'), `${path}.logprobs.content`);
    this.promptIds ??= idsIn(wire.prompt_token_ids, `${path}.prompt_token_ids`);

    const index = wire.index ?? position;
    const state = this.states.get(index) ?? new ChoiceState(index, this.faults, this.dropsAlternatives);
    this.states.set(index, state);
    const spoken = state.add(wire.delta ?? wire.message ?? {}, !wire.delta);
    const tokens = state.tokens.add(ids, entries, this.streamed ? spoken : undefined);
    checkEntries(
      entries,
      this.streamed ? (spoken?.text ?? '') : state.reasoning + state.content,
      this.request,
      this.faults,
    );
    state.arrays.completion_logprobs ??= wire.completion_logprobs;
    state.arrays.sampling_mask ??= wire.sampling_mask;
    state.arrays.routed_experts ??= wire.routed_experts;
    state.versionsIn = wire.weight_versions ? wire : (wire.meta_info ?? state.versionsIn);
    const stop = wire.stop_reason ?? wire.matched_stop;
    state.matchedStop ??= asString(stop) ?? asNumber(stop);

    if (wire.finish_reason) {
      if (state.finishReason) {
        this.faults.add(
          state.finishReason === wire.finish_reason ? 'finish-reason-repeated' : 'finish-reason-changed',
          `Choice ${index} finished twice: "${state.finishReason}", then "${wire.finish_reason}".`,
        );
      }
      state.finishReason = wire.finish_reason;
      this.finishFrames.set(state, this.faults.frame);
      this.lastFinished = state;
    }
    return tokens || Number(spoken !== undefined);
  }

  /** Usage that is about this choice alone. */
  private ownUsage(state: ChoiceState): Usage | undefined {
    if (this.states.size === 1) return this.usage;
    return this.usageAfter.size === this.states.size ? this.usageAfter.get(state) : undefined;
  }

  private countTokens(states: ChoiceState[]): void {
    const received = sum(states, (state) => state.tokens.length);
    const { limit } = this;
    for (const state of states) {
      const { tokens } = state;
      const own = this.ownUsage(state)?.completionTokens ?? (states.length === 1 ? this.timedTokens : undefined);
      const counted = own ?? this.usage?.completionTokens;
      const shortfall =
        counted === undefined ? undefined : Math.max(0, counted - (own === undefined ? received : tokens.length));
      const hole = tokens.close(own === undefined && shortfall ? 'some' : shortfall, state.finishReason !== 'length');
      // Many servers count a stop token that they do not send.
      const allowance = state.finishReason === 'length' ? 0 : own === undefined ? states.length : 1;
      if (hole && counted !== undefined && shortfall !== undefined && shortfall > allowance) {
        this.faults.add('stream-tokens-missing', describeShortfall(counted - shortfall, counted), hole.frame);
      }
      if (
        this.request.logprobs === true &&
        !state.arrays.completion_logprobs &&
        tokens.entryCount < Math.max(1, tokens.length)
      ) {
        const total = tokens.length ? ` for ${count(tokens.length, 'token')}` : '';
        this.faults.add('logprobs-missing', `Logprobs were asked for, and ${tokens.entryCount} came${total}.`);
      }
      const lastPiece = tokens.snapshot()?.pieces?.at(-1);
      if (
        state.finishReason === 'tool_calls' &&
        own !== undefined &&
        own === limit &&
        lastPiece?.[0] !== 0x3c &&
        lastPiece?.length !== 0
      ) {
        state.cutAtLimit = true;
        const message = `The reply used all ${limit} tokens allowed, yet says "tool_calls". The call was probably cut and closed by the server.`;
        this.faults.add('finish-reason-mismatch', message, this.finishFrames.get(state));
      }
    }
  }
}
