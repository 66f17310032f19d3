import { asArray, isObject, type JsonObject } from '../support/json';
import { sum } from '../support/lists';
import { ShapeError } from '../support/shape-error';
import { rawPrompt } from '../trace/message';
import type { TraceError, Usage } from '../trace/trace';
import type { LogprobEntry } from './chat/logprob-entries';
import { describeShortfall, TokenLog } from './chat/token-log';
import { readTokenData, type TrainingArrays } from './chat/training-metadata';
import { openAiError } from './errors';
import type { FaultLog } from './faults';
import type { Protocol, RawPrompt } from './protocol';
import { type Answer, type Choice, type Reducer, readError } from './reducer';
import type { SseEvent } from './sse';
import { withWeightVersions } from './weight-versions';

/** What one frame, or a whole body, adds to one choice. */
export interface Output {
  index: number;
  text: string;
  ids?: Int32Array;
  entries: LogprobEntry[];
  finishReason?: string;
  matchedStop?: string | number;
  promptIds?: Int32Array;
  /** Of this choice alone. */
  usage?: Usage;
  arrays?: TrainingArrays;
  /** The object that may have the weight versions of the whole reply so far. */
  versionsIn?: unknown;
}

/** What differs between the routes that take a rendered prompt, and so apply no template or parser. */
interface TokenRoute
  extends Pick<
    Protocol,
    'id' | 'label' | 'path' | 'lengthFields' | 'idsAdvice' | 'recognisesRequest' | 'recognisesResponse'
  > {
  /** Its streams end with their last output, and not with `[DONE]`. */
  lastFrame?: string;
  /** Text or ids, or a list of either. */
  promptOf(request: JsonObject): unknown;
  readSampling(request: JsonObject): JsonObject;
  /** The function that it gives reads the frames of one response in order, and throws `ShapeError` for a bad one. */
  frameReader(request: JsonObject): (json: unknown) => { outputs: Output[]; model?: string; usage?: Usage };
}

const isId = (value: unknown): value is number => Number.isInteger(value);

export function readPrompts(wire: unknown): RawPrompt[] {
  if (wire == null) return [];
  // llama.cpp also takes one prompt that mixes ids and text. Its ids are then not known.
  const prompts = Array.isArray(wire) && !wire.some(isId) ? wire : [wire];
  return prompts.map((prompt) => ({
    text: [prompt]
      .flat()
      .filter((part) => typeof part === 'string')
      .join(''),
    ids: Array.isArray(prompt) && prompt.every(isId) ? Int32Array.from(prompt) : undefined,
  }));
}

export function tokenRouteProtocol(route: TokenRoute): Protocol {
  return {
    ...route,
    streamEnd: route.lastFrame ?? '[DONE]',
    readPrompts: (request) => readPrompts(route.promptOf(request)),
    readRequest(request) {
      const [prompt] = readPrompts(route.promptOf(request));
      if (!prompt) throw new ShapeError('', 'The request has no prompt');
      return { messages: [rawPrompt(prompt.text)], tools: [] };
    },
    createReducer: (...given) => new TokenRouteReducer(route, ...given),
    errorBody: openAiError,
  };
}

/** A stream has the sampling mask frame by frame, and the routing once. The earlier mask is extended in place. */
function joinArrays(known: TrainingArrays = {}, latest: TrainingArrays = {}): TrainingArrays {
  const rows = known.sampling_mask;
  if (Array.isArray(rows)) for (const row of asArray(latest.sampling_mask)) rows.push(row);
  return {
    sampling_mask: rows ?? latest.sampling_mask,
    routed_experts: latest.routed_experts ?? known.routed_experts,
  };
}

type ChoiceState = Omit<Output, 'ids' | 'entries'> & { tokens: TokenLog };

class TokenRouteReducer implements Reducer {
  model?: string;
  error?: TraceError;
  terminated = false;
  private totalUsage?: Usage;
  private wholeBody?: JsonObject;
  private readonly states = new Map<number, ChoiceState>();
  private readonly readFrame;
  private readonly prompts;
  private readonly choicesPerPrompt;

  constructor(
    private readonly route: TokenRoute,
    private readonly request: JsonObject,
    private readonly faults: FaultLog,
    private readonly dropsAlternatives = false,
  ) {
    this.readFrame = route.frameReader(request);
    this.prompts = readPrompts(route.promptOf(request));
    const { n, n_cmpl } = route.readSampling(request);
    this.choicesPerPrompt = Number(n_cmpl ?? n) || 1;
  }

  get isWhole(): boolean {
    return this.states.size > 0 && this.ordered().every((state) => state.finishReason);
  }

  get promptIds(): Int32Array | undefined {
    return this.states.get(0)?.promptIds ?? this.prompts[0]?.ids;
  }

  get usage(): Usage | undefined {
    const own = this.ordered().flatMap((state) => state.usage ?? []);
    return (
      this.totalUsage ?? (own[0] && { ...own[0], completionTokens: sum(own, (each) => each.completionTokens ?? 0) })
    );
  }

  event(_event: SseEvent, json: unknown): number {
    const output = json === undefined ? 0 : this.add(json);
    // One prompt of a batch may finish before the next has begun.
    const hasAll = this.states.size >= this.prompts.length * this.choicesPerPrompt;
    this.terminated = json === undefined || (this.route.lastFrame !== undefined && hasAll && this.isWhole);
    return output;
  }

  body(json: unknown): void {
    this.add(json);
    if (!this.error && !this.states.size) throw new ShapeError('', `has no ${this.route.label} reply`);
    this.wholeBody = isObject(json) ? json : { results: asArray(json) };
    this.terminated = true;
  }

  close(whole: boolean): void {
    for (const state of whole ? this.ordered() : []) {
      const counted = this.usageOf(state)?.completionTokens;
      const absent = counted === undefined ? undefined : Math.max(0, counted - state.tokens.length);
      const hole = state.tokens.close(absent, state.finishReason !== 'length');
      // Many servers count a stop token that they do not send.
      if (hole && counted && absent && absent > Number(state.finishReason !== 'length')) {
        this.faults.add('stream-tokens-missing', describeShortfall(counted - absent, counted), hole.frame);
      }
    }
  }

  choices(): Choice[] {
    return this.ordered().map(({ index, text, finishReason, matchedStop, tokens }) => ({
      index,
      message: { role: 'assistant', content: text },
      finishReason,
      matchedStop,
      completion: tokens.snapshot(),
    }));
  }

  answers(): Answer[] {
    const sampling = this.route.readSampling(this.request);
    const request = { routed_experts_prompt_start: sampling.routed_experts_prompt_start };
    return this.ordered().map((state) => {
      const { index, text, finishReason, tokens, arrays = {} } = state;
      // Each prompt of a batch has `n` choices in a row.
      const sent = this.prompts[this.prompts.length > 1 ? Math.floor(index / this.choicesPerPrompt) : 0];
      const ids = state.promptIds ?? sent?.ids;
      const data = readTokenData({ request, streamed: true, tokens, arrays });
      return {
        ...data,
        completion: withWeightVersions(data.completion, state.versionsIn),
        index,
        messages: sent || ids ? [rawPrompt(sent?.text ?? '')] : [],
        prompt: ids && { ids, spans: [[0, ids.length]] },
        message: { role: 'assistant', content: text },
        finishReason,
        usage: this.usageOf(state),
      };
    });
  }

  assembled(): JsonObject {
    const choices = this.ordered().map(({ index, text, finishReason }) => ({
      index,
      text,
      finish_reason: finishReason,
    }));
    return this.wholeBody ?? { model: this.model, choices };
  }

  private ordered(): ChoiceState[] {
    return [...this.states.values()].sort((a, b) => a.index - b.index);
  }

  private usageOf(state: ChoiceState): Usage | undefined {
    return state.usage ?? (this.states.size === 1 ? this.totalUsage : undefined);
  }

  private add(json: unknown): number {
    const error = readError(json);
    if (error) {
      this.faults.add('error-in-200', `An error came with HTTP 200: ${error.message}`);
      this.error ??= error;
      return 0;
    }
    const { outputs, model, usage } = this.readFrame(json);
    this.model ||= model;
    this.totalUsage = usage ?? this.totalUsage;
    return sum(outputs, ({ ids, entries, text, ...latest }) => {
      const known = this.states.get(latest.index);
      const tokens = known?.tokens ?? new TokenLog(this.faults, this.dropsAlternatives);
      this.states.set(latest.index, {
        ...latest,
        text: (known?.text ?? '') + text,
        finishReason: latest.finishReason ?? known?.finishReason,
        promptIds: known?.promptIds ?? latest.promptIds,
        arrays: joinArrays(known?.arrays, latest.arrays),
        tokens,
      });
      if (ids && entries.length && entries.length !== ids.length) {
        this.faults.add('logprobs-missing', `${entries.length} logprobs came for ${ids.length} ids, so none is used.`);
      }
      return tokens.add(ids, entries, undefined) || Number(text !== '');
    });
  }
}
