import { randomUUID } from 'node:crypto';
import { type Context, Hono } from 'hono';
import { HTTPException } from 'hono/http-exception';
import { stream } from 'hono/streaming';
import { chat } from '../../core/protocols';
import { writeEvent } from '../../core/protocols/sse';
import type { JsonObject } from '../../core/support/json';
import { ShapeError } from '../../core/support/shape-error';
import { errorText } from '../../core/support/words';
import { refuseForeignCallers } from '../guards';
import { requestJson } from '../request-json';
import { generate, type Step, scorePrompt } from './generate';
import type { Model } from './model';
import { type Call, chatCall, completionCall, generateCall, writePromptLogprobs } from './replies';
import { chatSchema, completionSchema, conversationOf, generateSchema, tokenizeSchema } from './request';

/** Runs a call, and gives the whole response. `onChunk` gets it token by token, and then its usage. */
async function answer(call: Call, model: Model, signal: AbortSignal, onChunk?: (chunk: JsonObject) => void) {
  const { request, generation, objects } = call;
  const envelope = { id: `local-${randomUUID()}`, created: Math.floor(Date.now() / 1000), model: model.name };
  const scores =
    request.prompt_logprobs === undefined
      ? undefined
      : await scorePrompt(model, generation.prompt, request.prompt_logprobs, signal);
  const aboutPrompt = { ...call.promptFields, prompt_logprobs: scores && writePromptLogprobs(scores, model) };
  const [onChoice, onTop] = call.promptIsOnChoice ? [aboutPrompt, {}] : [{}, aboutPrompt];

  const choices: JsonObject[] = [];
  let sampled = 0;
  for (let index = 0; index < (request.n ?? 1); index++) {
    const writer = call.startChoice();
    const steps: Step[] = [];
    const send = (choice: JsonObject, top?: JsonObject | false) =>
      onChunk?.({ ...envelope, object: objects.chunk, choices: [{ index, ...choice }], ...top });
    send({ ...call.opening, logprobs: null, finish_reason: null, ...onChoice }, !index && onTop);
    for await (const step of generate(model, generation, index, signal)) {
      send(writer.part(step));
      steps.push(step);
    }
    sampled += steps.length;
    choices.push({ index, ...writer.whole(steps), ...onChoice });
  }
  const { length } = generation.prompt;
  const usage = { prompt_tokens: length, completion_tokens: sampled, total_tokens: length + sampled };
  if (request.stream_options?.include_usage) onChunk?.({ ...envelope, object: objects.chunk, choices: [], usage });
  return { ...envelope, object: objects.whole, choices, usage, ...onTop };
}

/** An inference server for one model. Calls wait for it to load, and then for their turn. */
export function modelRoutes(loading: Promise<Model>, describe: () => JsonObject) {
  const loaded = () =>
    loading.catch((error: unknown) => {
      throw new HTTPException(503, { message: errorText(error) });
    });
  let queue: Promise<unknown> = Promise.resolve();

  async function serve(c: Context, call: Call, model: Model) {
    const { signal } = c.req.raw;
    const inTurn = (onChunk?: (chunk: JsonObject) => void) => {
      const answering = queue.then(() => {
        signal.throwIfAborted();
        return answer(call, model, signal, onChunk);
      });
      queue = answering.catch(() => undefined);
      return answering;
    };
    if (!call.request.stream) return c.json(await inTurn());
    c.header('content-type', 'text/event-stream');
    return stream(c, async (body) => {
      // Writes are not awaited, so that a client that stops reading cannot hold up the queue.
      const last = await inTurn((chunk) => void body.write(writeEvent(chunk))).then(
        () => '[DONE]',
        (error: unknown) => chat.errorBody(500, errorText(error)),
      );
      await body.write(writeEvent(last));
    });
  }

  return new Hono()
    .use(refuseForeignCallers({ allowedHosts: [] }))
    .get('/health', async (c) => c.json({ model: (await loaded()).name }))
    .get('/v1/models', (c) =>
      c.json({ object: 'list', data: [{ object: 'model', owned_by: 'tokenloupe', ...describe() }] }),
    )
    .get('/defaults', async (c) => {
      const { defaults, generationConfig } = await loaded();
      return c.json({ values: defaults, generation_config: generationConfig });
    })
    .post('/tokenize', async (c) => {
      const request = await requestJson(c, tokenizeSchema);
      const model = await loaded();
      const tokens = request.messages
        ? model.renderer.encode(model.renderer.render(conversationOf(request, model), request.add_generation_prompt))
        : model.renderer.encode(request.prompt ?? '', request.add_special_tokens ?? true);
      return c.json({ tokens, count: tokens.length, max_model_len: model.contextLength });
    })
    .post('/v1/chat/completions', async (c) => {
      const request = await requestJson(c, chatSchema);
      const model = await loaded();
      return serve(c, chatCall(request, model), model);
    })
    .post('/v1/completions', async (c) => {
      const request = await requestJson(c, completionSchema);
      const model = await loaded();
      return serve(c, completionCall(request, model), model);
    })
    .post('/inference/v1/generate', async (c) => {
      const request = await requestJson(c, generateSchema);
      const model = await loaded();
      return serve(c, generateCall(request, model), model);
    })
    .notFound((c) => c.json(chat.errorBody(404, 'Not Found'), 404))
    .onError((error, c) => {
      const status = error instanceof HTTPException ? error.status : error instanceof ShapeError ? 400 : 500;
      return c.json(chat.errorBody(status, errorText(error)), status);
    });
}
