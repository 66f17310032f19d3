import { writeChatMessage } from '../../core/protocols/chat/message';
import { fromUtf8 } from '../../core/support/bytes';
import type { JsonObject } from '../../core/support/json';
import { ShapeError } from '../../core/support/shape-error';
import type { Scored } from './choose-token';
import type { Generation, Step } from './generate';
import type { Model } from './model';
import { ReplyParser } from './reply-parser';
import {
  type AnyRequest,
  type ChatRequest,
  type CompletionRequest,
  conversationOf,
  type GenerateRequest,
  generationOf,
} from './request';

/** One route's way of writing what was generated. */
export interface Call {
  request: AnyRequest;
  generation: Generation;
  objects: { whole: string; chunk: string };
  /** Fields about the prompt, and whether they go on the choice rather than at the top. */
  promptFields: JsonObject;
  promptIsOnChoice: boolean;
  /** A choice's first chunk has no token, since OpenAI's client would count its logprobs twice. */
  opening: JsonObject;
  /** `part` is given every step in turn, and `whole` then all of them. */
  startChoice(): { part(step: Step): JsonObject; whole(steps: Step[]): JsonObject };
}

const packed = (values: Float32Array | Int32Array) => ({
  data: Buffer.from(values.buffer).toString('base64'),
  shape: [values.length],
  dtype: values instanceof Float32Array ? 'float32' : 'int32',
});

const textOf = ({ vocabulary }: Model, id: number) => fromUtf8(vocabulary.decode([id]));

function endingOf(steps: Step[], withIds: boolean | undefined, madeCalls = false): JsonObject {
  const finish = steps.at(-1)?.finish;
  return {
    finish_reason: finish?.reason === 'stop' && madeCalls ? 'tool_calls' : (finish?.reason ?? null),
    stop_reason: finish?.matched,
    token_ids: withIds ? steps.map(({ own }) => own.id) : undefined,
  };
}

export function chatCall(request: ChatRequest, model: Model): Call {
  const training = request.return_training_metadata;
  if (training && request.stream) throw new ShapeError('stream', 'must be false with return_training_metadata');
  if (request.top_logprobs && !request.logprobs) throw new ShapeError('top_logprobs', 'needs "logprobs": true');
  const conversation = conversationOf(request, model);
  const text = model.renderer.render(conversation);
  const generation = generationOf(request, model, model.renderer.encode(text), request.top_logprobs);
  const withIds = training || request.return_token_ids;
  const packsLogprobs = training && request.logprobs && !request.top_logprobs;
  const attributed = training ? model.renderer.attribute(conversation, generation.prompt) : undefined;

  const entry = ({ id, logprob }: Scored) => ({
    id,
    token: training || request.return_tokens_as_token_ids ? `token_id:${id}` : textOf(model, id),
    logprob,
    bytes: [...(model.vocabulary.bytesOf(id) ?? [])],
  });
  const logprobsOf = (steps: Step[]) =>
    request.logprobs && !packsLogprobs
      ? { content: steps.map(({ own, top }) => ({ ...entry(own), top_logprobs: top.map(entry) })) }
      : null;
  const trainingArrays = (steps: Step[]) => ({
    completion_logprobs: packsLogprobs ? packed(Float32Array.from(steps, ({ own }) => own.logprob)) : undefined,
    sampling_mask: {
      ids: packed(Int32Array.from(steps.flatMap(({ survivors }) => survivors))),
      counts: packed(Int32Array.from(steps, ({ survivors }) => survivors.length)),
    },
  });

  return {
    request,
    generation,
    objects: { whole: 'chat.completion', chunk: 'chat.completion.chunk' },
    promptIsOnChoice: false,
    opening: { delta: { role: 'assistant', content: '' } },
    promptFields: {
      prompt_token_ids: withIds ? generation.prompt : undefined,
      training_metadata: attributed && {
        message_spans: attributed.spans,
        is_content: Array.from(attributed.isContent, Boolean),
        mm_token_type_id_map: null,
      },
    },
    startChoice() {
      const parser = new ReplyParser(text, Boolean(request.tools?.length) && request.tool_choice !== 'none');
      const fields = (steps: Step[]) => ({
        logprobs: logprobsOf(steps),
        ...endingOf(steps, withIds, Boolean(parser.message.toolCalls)),
      });
      return {
        part: (step) => ({
          delta: parser.add(step.text, Boolean(step.finish)),
          ...fields([step]),
        }),
        whole: (steps) => ({
          message: writeChatMessage(parser.message),
          ...fields(steps),
          ...(training && trainingArrays(steps)),
        }),
      };
    },
  };
}

export function completionCall(request: CompletionRequest, model: Model): Call {
  const prompt = typeof request.prompt === 'string' ? model.renderer.encode(request.prompt, true) : request.prompt;
  const label = (id: number) => (request.return_tokens_as_token_ids ? `token_id:${id}` : textOf(model, id));
  const whole = (steps: Step[]) => ({
    text: steps.map(({ text }) => text).join(''),
    logprobs:
      request.logprobs === undefined
        ? null
        : {
            tokens: steps.map(({ own }) => label(own.id)),
            token_logprobs: steps.map(({ own }) => own.logprob),
            top_logprobs: steps.map(({ top }) =>
              Object.fromEntries(top.map(({ id, logprob }) => [label(id), logprob])),
            ),
          },
    ...endingOf(steps, request.return_token_ids),
  });
  return {
    request,
    generation: generationOf(request, model, prompt, request.logprobs),
    objects: { whole: 'text_completion', chunk: 'text_completion' },
    promptIsOnChoice: true,
    opening: { text: '' },
    promptFields: { prompt_token_ids: request.return_token_ids ? prompt : undefined },
    startChoice: () => ({ part: (step) => whole([step]), whole }),
  };
}

/** What verifiers' training client calls, having rendered the prompt itself. */
export function generateCall({ token_ids: prompt, sampling_params }: GenerateRequest, model: Model): Call {
  const call = completionCall({ ...sampling_params, prompt }, model);
  const entry = ({ id, logprob }: Scored) => ({ token: `token_id:${id}`, logprob });
  const whole = (steps: Step[]) => ({
    logprobs:
      sampling_params.logprobs === undefined
        ? null
        : { content: steps.map(({ own, top }) => ({ ...entry(own), top_logprobs: top.map(entry) })) },
    ...endingOf(steps, true),
  });
  return { ...call, promptIsOnChoice: false, startChoice: () => ({ part: (step) => whole([step]), whole }) };
}

/** Nothing predicts the first token, so its entry is null. */
export const writePromptLogprobs = (scores: Scored[][], model: Model) => [
  null,
  ...scores.map((listed) =>
    Object.fromEntries(
      listed.map(({ id, logprob, rank }) => [id, { logprob, rank, decoded_token: textOf(model, id) }]),
    ),
  ),
];
