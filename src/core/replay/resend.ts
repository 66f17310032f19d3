import type { RenderedPrompt } from '../engines/capture';
import { chat } from '../protocols';
import { sameItems } from '../support/bytes';
import { wholeText } from '../trace/message';
import { withIdsAdvice } from '../trace/missing-ids';
import { UNKNOWN_ID } from '../trace/node';
import { lostInChat, promptIdsOf, repliesOf, wasTokenIn } from './recorded-call';
import { continueFrom, explicitSampling, roomAfter } from './server';
import { type Replay, requestOf, type Task, type TaskResult, whyNoIds } from './tasks';

async function resend(replay: Replay, node: number): Promise<TaskResult> {
  const { server, trace, options } = replay;
  const request = requestOf(replay, node);
  const recorded = promptIdsOf(trace, node);
  const isTokenIn = wasTokenIn(trace, node);
  const rendered = isTokenIn ? undefined : await server.engine.renderPrompt?.(server.call, request);
  const unlessRecorded = (prompt: RenderedPrompt | undefined) =>
    prompt && !(recorded && sameItems(prompt.ids, recorded)) ? { ids: prompt.ids, pieces: prompt.pieces } : undefined;
  // Ids already hold the template's work, so changed kwargs can only act through messages.
  const wantsMessages =
    options.send === 'messages' || (options.send !== 'ids' && options.sampling?.chat_template_kwargs !== undefined);
  const reason = wantsMessages ? undefined : recorded ? await whyNoIds(replay) : 'the trace has no ids for this prompt';
  if (isTokenIn && (wantsMessages || reason)) {
    const cause = reason ? `Ids cannot be sent: ${reason}` : 'Messages cannot be sent';
    throw new Error(`${withIdsAdvice(`${cause}. The call sent a rendered prompt, and no messages`, trace, node)}.`);
  }
  if (reason && options.send === 'ids') throw new Error(`Ids cannot be sent: ${reason}. Send the messages instead.`);

  const routes = server.engine.tokenRoutes;
  if (wantsMessages || reason || !recorded || !routes) {
    roomAfter(server, rendered?.ids.length ?? 0);
    const { prompt, completion, reply, call } = await server.callModel(chat, request, rendered);
    // Ids of another vocabulary would be drawn as this trace's tokens, and compared with them.
    const hasOtherVocabulary =
      routes && trace.nodes.some(({ tokenIds }) => tokenIds.length) && (await replay.vocabularyFit()).fits === false;
    return {
      node,
      sent: 'messages',
      text: wholeText(reply),
      finishReason: call.finishReason,
      sampling: call.sampling,
      ...(!hasOtherVocabulary && { tokens: completion, prompt: unlessRecorded(prompt) }),
      notes: [
        ...(reason ? [`Sent as messages, because ${reason}.`] : []),
        ...lostInChat(trace, node).map((what) => `Sent without ${what}, so the prompt is not the recorded one.`),
        ...(call.exchange?.proxy?.notes ?? []),
      ],
    };
  }
  const { sampling, notes } = explicitSampling(server, request, recorded.length);
  const reply = await continueFrom(server, [...recorded], sampling);
  if (server.engine.sampling.scalesLogprobs && sampling.temperature !== 1 && sampling.temperature !== 0) {
    notes.push(
      `${server.engine.label}'s logprobs include the temperature. If the recorded ones are raw, that explains a difference.`,
    );
  }
  return { node, sent: 'ids', ...reply, sampling, prompt: unlessRecorded(rendered), notes };
}

async function fetchExact(replay: Replay, node: number): Promise<TaskResult> {
  const result = await resend(replay, node);
  const { tokens } = result;
  if (!tokens?.ids.length || tokens.missing || tokens.ids.includes(UNKNOWN_ID))
    throw new Error(
      [`"${replay.server.name}" did not give an id for every token this time either.`, ...result.notes].join(' '),
    );
  return { ...result, exact: true };
}

/** Each call goes out with the context that it was recorded with, so no result feeds another and no tool is run. */
export const resendTasks = (replay: Replay): Task[] =>
  repliesOf(replay.trace)
    .filter((node) => replay.options.nodes?.includes(node) ?? true)
    .map((node) => ({
      nodes: [node],
      run: async (server) => [await (replay.options.exact ? fetchExact : resend)({ ...replay, server }, node)],
    }));
