import type { RenderedPrompt } from '../engines/capture';
import { completeTurns, withCapture } from '../engines/capture';
import { DIALECT_PATHS } from '../protocols/dialect';
import { ExchangeReader } from '../protocols/exchange';
import { turnsOf } from '../protocols/turns';
import { sameItems, toUtf8 } from '../support/bytes';
import type { JsonObject } from '../support/json';
import { wholeText } from '../trace/message';
import { promptIdsOf, repliesOf } from './recorded-call';
import { ALTERNATIVES, explicitSampling, roomAfter } from './server';
import { type Outcome, type Replay, requestOf, type Task, whyNoIds } from './tasks';

async function sendMessages({ server }: Replay, asked: JsonObject, rendered: RenderedPrompt | undefined) {
  const { engine, call, post } = server;
  roomAfter(server, rendered?.ids.length ?? 0);
  const seed = Math.floor(Math.random() * 2 ** 31);
  const request = withCapture(asked, engine, {
    mode: 'exact',
    alternatives: ALTERNATIVES,
    trainingMetadata: false,
    seed,
  });
  const reader = new ExchangeReader({ dialect: 'chat', request });
  reader.push(toUtf8(JSON.stringify(await post(engine.chatPath ?? DIALECT_PATHS.chat, request))));
  reader.end('closed');
  const [turn] = await completeTurns(turnsOf(reader), { engine, call, request, exact: true, rendered });
  if (!turn)
    throw new Error(reader.exchange.error?.message ?? reader.exchange.refusal?.reason ?? 'The server sent no reply.');
  return {
    tokens: turn.completion,
    text: wholeText(turn.reply),
    finishReason: turn.call.finishReason,
    sampling: turn.call.sampling,
    prompt: turn.prompt,
  };
}

async function resend(replay: Replay, node: number): Promise<Outcome> {
  const { server, trace, options } = replay;
  const request = requestOf(replay, node);
  const recorded = promptIdsOf(trace, node);
  const rendered = await server.engine.renderPrompt?.(server.call, request);
  const unlessRecorded = (prompt: RenderedPrompt | undefined) =>
    prompt && !(recorded && sameItems(prompt.ids, recorded)) ? { ids: prompt.ids, pieces: prompt.pieces } : undefined;
  // Ids already hold the template's work, so changed kwargs can only act through messages.
  const wantsMessages =
    options.send === 'messages' || (options.send !== 'ids' && options.sampling?.chat_template_kwargs !== undefined);
  const obstacle = wantsMessages
    ? undefined
    : recorded
      ? await whyNoIds(replay)
      : 'the trace has no ids for this prompt';
  if (obstacle && options.send === 'ids')
    throw new Error(`Ids cannot be sent: ${obstacle}. Send the messages instead.`);

  const routes = server.engine.tokenRoutes;
  if (wantsMessages || obstacle || !recorded || !routes) {
    const { prompt, ...reply } = await sendMessages(replay, request, rendered);
    // Ids of another vocabulary would be drawn as this trace's tokens, and compared with them.
    const foreign =
      routes && trace.nodes.some(({ tokenIds }) => tokenIds.length) && (await replay.vocabularyFit()).fits === false;
    const tokens = foreign ? { tokens: undefined } : { prompt: unlessRecorded(prompt) };
    return {
      node,
      sent: 'messages',
      ...reply,
      ...tokens,
      notes: obstacle ? [`Sent as messages, because ${obstacle}.`] : [],
    };
  }
  const { sampling, notes } = explicitSampling(server, request, recorded.length);
  const reply = await routes.generate({ ...server, ids: [...recorded], alternatives: ALTERNATIVES }, sampling);
  if (server.engine.sampling.scalesLogprobs && sampling.temperature !== 1 && sampling.temperature !== 0) {
    notes.push(
      `${server.engine.label}'s logprobs include the temperature. If the recorded ones are raw, that explains a difference.`,
    );
  }
  return { node, sent: 'ids', ...reply, sampling, prompt: unlessRecorded(rendered), notes };
}

/** Each call goes out with the context that it was recorded with, so no result feeds another and no tool is run. */
export const resendTasks = (replay: Replay): Task[] =>
  repliesOf(replay.trace)
    .filter((node) => replay.options.nodes?.includes(node) ?? true)
    .map((node) => ({ nodes: [node], run: async () => [await resend(replay, node)] }));
