import { decodeFlags, decodeTokenIds } from '../../support/decode';
import { asNumber, asString, dig } from '../../support/json';
import { ShapeError } from '../../support/shape-error';
import type { Message } from '../../trace/message';
import { spreadOverSampled, type TraceNode } from '../../trace/node';
import type { ModelCall } from '../../trace/trace';
import type { MessageSpan, PromptTokens } from '../../trace/turn';
import { readCallTokens } from '../shared/call-tokens';
import { type Fields, listOf, ofLength, readText } from '../shared/fields';
import type { TraceBuilder } from '../shared/trace-builder';
import { readCompletion, readPrompt } from './messages';

const TOKEN_KEYS = { prompt: 'prompt_ids', completion: 'completion_ids', logprobs: 'completion_logprobs' };

/** Adds one step of a `trajectory`, whose prompt repeats the whole history. */
export function addStep(builder: TraceBuilder, step: Fields, settings: ModelCall): void {
  const messages = readPrompt(step.wire.prompt, step.pathOf('prompt'));
  const [reply, ...after] = readCompletion(step.wire.completion, step.pathOf('completion'));
  if (!reply) throw ShapeError.expected(step.pathOf('completion'), 'a reply', undefined);
  const tokens = step.child('tokens');
  const { prompt, completion } = tokens ? readCallTokens(tokens, TOKEN_KEYS) : {};
  const attribution = tokens?.child('prompt_attribution');
  const length = completion?.ids.length;
  const mask = length
    ? tokens?.optional('completion_mask', ofLength(decodeFlags, length, 'completion token'))
    : undefined;
  const advantage = step.number('advantage');

  builder.resume(messages);
  builder.answer(
    {
      reply,
      call: readCall(step, settings),
      prompt: prompt && attribution ? attributed(prompt.ids, attribution, messages) : prompt,
      completion,
    },
    (node) => withAdvantage(withCompletionMask(node, mask), advantage),
  );
  for (const message of after) builder.add(message);
}

/** `response` is verifiers' own type in newer files, and the server's Chat completion in older ones. */
function readCall({ wire }: Fields, settings: ModelCall): ModelCall {
  const { response } = wire;
  const finishReason = dig(response, 'message', 'finish_reason') ?? dig(response, 'choices', 0, 'finish_reason');
  const usage = dig(response, 'usage');
  return {
    ...settings,
    model: settings.model ?? asString(dig(response, 'model')),
    finishReason: asString(finishReason) ?? (wire.is_truncated === true ? 'length' : undefined),
    usage: usage
      ? {
          promptTokens: asNumber(dig(usage, 'prompt_tokens')),
          completionTokens: asNumber(dig(usage, 'completion_tokens')),
        }
      : undefined,
  };
}

function attributed(ids: Int32Array, attribution: Fields, messages: Message[]): PromptTokens {
  const roles = attribution.optional('message_roles', listOf(readText));
  const spans = attribution.optional('message_indices', (value, path) =>
    spansOf(ofLength(decodeTokenIds, ids.length, 'prompt token')(value, path), roles, messages, path),
  );
  // An empty array is how a renderer says that it does not know.
  const knowsContent = dig(attribution.wire, 'is_content', 0) !== undefined;
  const readFlags = ofLength(decodeFlags, ids.length, 'prompt token');
  return { ids, spans, isContent: knowsContent ? attribution.optional('is_content', readFlags) : undefined };
}

function spansOf(owners: Int32Array, roles: string[] | undefined, messages: Message[], path: string) {
  // A prompt that was bridged from the turn before attributes only its new messages, and counts from the first of those.
  const first = roles?.length ? messages.length - roles.length : 0;
  if (roles?.some((role, position) => messages[first + position]?.role !== role)) {
    throw new ShapeError(path, 'counts through message_roles, which are not the roles of the prompt');
  }
  const spans = messages.map((): MessageSpan | null => null);
  let previous = 0;
  owners.forEach((owner, position) => {
    if (owner < 0) return;
    if (owner < previous || first + owner >= messages.length) {
      throw new ShapeError(path, `names message ${owner} at token ${position}, which is out of order or not there`);
    }
    spans[first + owner] = [spans[first + owner]?.[0] ?? position, position + 1];
    previous = owner;
  });
  return spans;
}

function withCompletionMask(node: TraceNode, completionMask: Uint8Array | undefined): TraceNode {
  if (!completionMask?.includes(0)) return node;
  const mask = new Uint8Array(node.tokenIds.length);
  mask.set(completionMask, mask.length - completionMask.length);
  const logprobs = node.values.logprobs?.map((logprob, offset) => (mask[offset] ? logprob : Number.NaN));
  return { ...node, mask, values: logprobs ? { logprobs } : {} };
}

function withAdvantage(node: TraceNode, advantage: number | undefined): TraceNode {
  if (advantage === undefined || !node.mask?.length) return node;
  const advantages = spreadOverSampled(new Float64Array(node.mask.length).fill(advantage), node.mask);
  return { ...node, values: { ...node.values, advantages } };
}
