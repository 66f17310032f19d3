import type { JsonObject } from '../support/json';
import { at } from '../support/lists';
import type { Vocabulary } from '../tokenizer/vocabulary';
import { withIdsAdvice } from '../trace/missing-ids';
import { replyStart } from '../trace/reply';
import type { Trace } from '../trace/trace';
import { idsBefore } from './exact-ids';
import type { ReplayOptions } from './job';
import { chatRequestOf, wasTokenIn } from './recorded-call';
import type { ReplayResult } from './result';
import type { ReplayServer } from './server';
import type { VocabularyFit } from './vocabulary-check';

/** One trace being replayed. */
export interface Replay {
  server: ReplayServer;
  trace: Trace;
  options: ReplayOptions;
  vocabulary?: Vocabulary;
  /** Asks the server once, and only if ids are about to be sent. */
  vocabularyFit(): Promise<VocabularyFit>;
}

export type TaskResult = Omit<ReplayResult, 'mode' | 'upstream' | 'model' | 'start' | 'end'>;

/** Work that makes its requests one after another. If it throws, each of `nodes` gets the error. */
export interface Task {
  nodes: number[];
  /** The calls made through `server` are recorded with this task's results. */
  run(server: ReplayServer): Promise<TaskResult[]>;
}

export function requestOf({ server, trace, options }: Replay, node: number): JsonObject {
  const recorded = chatRequestOf(trace, node, server.engine.reasoningField);
  const changes = options.sampling ?? {};
  // The newer name of the length would otherwise beat a changed `max_tokens`.
  const merged = {
    ...recorded,
    ...('max_tokens' in changes && { max_completion_tokens: null }),
    ...changes,
    // Left unset, it would be filled in by token capture.
    ...(changes.logprobs === null && { logprobs: false }),
    model: server.model,
  };
  return Object.fromEntries(Object.entries(merged).filter(([, value]) => value != null));
}

/** Why ids must not go to this server, if they must not. */
export async function whyNoIds({ server: { engine }, options, vocabularyFit }: Replay): Promise<string | undefined> {
  if (!engine.tokenRoutes) return `${engine.label} has no route that takes token ids`;
  const verdict = await vocabularyFit();
  return verdict.fits || (verdict.fits === undefined && options.send === 'ids') ? undefined : verdict.reason;
}

/** The ids before a token, whose own node must be exact up to it. Where only the reply's ids were recorded, the server renders the prompt. */
export async function contextOf(
  replay: Replay,
  nodeId: number,
  offset: number,
): Promise<{ ids: number[]; notes: string[] }> {
  const { server, trace } = replay;
  const node = at(trace.nodes, nodeId);
  const recorded = idsBefore(trace, nodeId, offset);
  if (recorded) return { ids: [...recorded], notes: [] };
  if (wasTokenIn(trace, nodeId))
    throw new Error(`${withIdsAdvice('The trace has no ids for this prompt', trace, nodeId)}.`);
  const rendered = node.sampled
    ? await server.engine.renderPrompt?.(server.call, requestOf(replay, nodeId))
    : undefined;
  if (!rendered)
    throw new Error(
      'The trace has no ids for this prompt, and the server cannot render it. Re-send the call instead, which sends its messages.',
    );
  return {
    ids: [...rendered.ids, ...node.tokenIds.subarray(replyStart(node), offset)],
    notes: ["The prompt's ids were not recorded, so the server's rendering stands in for them."],
  };
}
