import { joinPath } from '../../support/decode';
import { asArray, asNumber, asString, dig, isObject } from '../../support/json';
import type { ModelCall, Usage } from '../../trace/trace';
import { epochSeconds, Fields, listOf } from '../shared/fields';
import { readDescribedTokens, type TraceBuilder } from '../shared/trace-builder';
import type { SampleMessages } from './messages';

/** A sample's model calls. Scorers run last, so every call from their start on is a grader's. */
export function modelEventsOf(sample: Fields): { solver: Fields[]; scorer: Fields[] } {
  const found = { solver: [] as Fields[], scorer: [] as Fields[] };
  let calls = found.solver;
  const visit = (events: unknown, base: string) =>
    asArray(events).forEach((event, position) => {
      const kind = dig(event, 'event');
      const type = dig(event, 'type');
      if (kind === 'span_begin' ? type === 'scorers' : kind === 'step' && type === 'scorer') calls = found.scorer;
      if (kind === 'model') calls.push(new Fields(event, joinPath(base, position), sample.problems));
      // Older logs nest the events of a tool or subtask inside it.
      else if (dig(event, 'events')) visit(dig(event, 'events'), joinPath(base, position, 'events'));
    });
  visit(sample.wire.events, sample.pathOf('events'));
  return found;
}

export function addModelEvent(builder: TraceBuilder, event: Fields, messages: SampleMessages): void {
  const { output, config } = event.wire;
  const input = messages.inputOf(event);
  const tools = messages.toolsOf(event);
  const choices = listOf((value, path) => {
    const choice = new Fields(value, path, event.problems);
    return {
      reply: messages.message(choice.wire.message, choice.pathOf('message')),
      finishReason: finishReasonOf(value),
      completion: choice.child('logprobs')?.optional('content', readDescribedTokens),
    };
  })(dig(output, 'choices') ?? [], event.pathOf('output', 'choices'));
  const error = asString(event.wire.error ?? dig(output, 'error'));
  const call: ModelCall = {
    model: event.text('model'),
    sampling: isObject(config) ? config : undefined,
    // Usage covers all the choices together.
    usage: choices.length === 1 ? readUsage(dig(output, 'usage')) : undefined,
    start: epochSeconds(event.wire.timestamp),
    end: epochSeconds(event.wire.completed),
  };
  // A call that failed, or has not ended yet, has a placeholder for its output.
  if (error !== undefined || event.wire.pending === true || !choices.length) {
    builder.resume(input, tools);
    builder.fail({ ...call, error: error === undefined ? undefined : { type: 'ModelError', message: error } });
    return;
  }
  for (const { finishReason, ...answer } of choices) {
    builder.resume(input, tools);
    builder.answer({ ...answer, call: { ...call, finishReason } });
  }
}

export function finishReasonOf(choice: unknown): string | undefined {
  const reason = asString(dig(choice, 'stop_reason'));
  if (reason === 'max_tokens' || reason === 'model_length') return 'length';
  return reason === 'unknown' ? undefined : reason;
}

function readUsage(usage: unknown): Usage | undefined {
  const tokens = (key: string) => asNumber(dig(usage, key));
  const uncached = tokens('input_tokens');
  if (uncached === undefined) return undefined;
  const cachedTokens = tokens('input_tokens_cache_read');
  return {
    promptTokens: uncached + (cachedTokens ?? 0) + (tokens('input_tokens_cache_write') ?? 0),
    completionTokens: tokens('output_tokens'),
    cachedTokens,
    reasoningTokens: tokens('reasoning_tokens'),
    cost: tokens('total_cost'),
  };
}
