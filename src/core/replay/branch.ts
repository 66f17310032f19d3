import { concatBytes, fromUtf8, toUtf8 } from '../support/bytes';
import { asNumber } from '../support/json';
import { countFlags } from '../trace/node';
import type { CompletionTokens } from '../trace/turn';
import { lacksExactIds, whyNoBranch } from './exact-ids';
import { repliesOf } from './recorded-call';
import { continueFrom, explicitSampling } from './server';
import { contextOf, type Replay, requestOf, type Task, whyNoIds } from './tasks';
import { tokenize } from './vocabulary-check';

/** Everything that the continuations of one branch have in common. */
async function prepare(
  replay: Replay,
  { node: nodeId, offset, ids: picked, text }: NonNullable<Replay['options']['branch']>,
) {
  const { server, trace, vocabulary } = replay;
  const node = trace.nodes[nodeId];
  if (!node || offset >= node.tokenIds.length) throw new Error('The trace has no such token.');
  const obstacle = whyNoBranch(trace, nodeId, offset);
  if (obstacle) throw new Error(lacksExactIds(node) ? `${obstacle} Fetch the reply's exact tokens first.` : obstacle);
  const reason = await whyNoIds(replay);
  if (reason)
    throw new Error(`Branching needs ids, and ${reason}. Open the call in the playground and edit it there instead.`);
  const context = await contextOf(replay, nodeId, offset);
  const ids = picked ?? (text ? await tokenize(server, text) : []);
  if (!ids) throw new Error(`"${server.name}" did not tokenise the typed text. Pick an alternative instead.`);

  const listed = (id: number) => node.alternatives?.[offset]?.find(({ tokenId }) => tokenId === id);
  const spelled = (id: number) =>
    vocabulary?.bytesOf(id) ?? (listed(id)?.text ? toUtf8(listed(id)?.text ?? '') : undefined);
  const chosen: CompletionTokens = {
    ids: Int32Array.from(ids),
    pieces: ids.map(spelled),
    alternatives: ids.map((_id, step) => (step ? undefined : node.alternatives?.[offset])),
  };
  const request = requestOf(
    replay,
    node.sampled ? nodeId : (repliesOf(trace).find((reply) => reply > nodeId) ?? nodeId),
  );
  const prompt = [...context.ids, ...ids];
  const { sampling, notes } = explicitSampling(server, request, prompt.length);
  // The recorded limit covered the tokens that are kept too.
  const limit =
    replay.options.sampling?.max_tokens === undefined
      ? asNumber(request.max_completion_tokens ?? request.max_tokens)
      : undefined;
  if (limit)
    sampling.max_tokens = Math.max(
      1,
      Math.min(Number(sampling.max_tokens), limit - countFlags(node.mask?.subarray(0, offset)) - ids.length),
    );
  return {
    prompt,
    chosen,
    sampling,
    notes: [...context.notes, ...notes],
    lead: text ?? fromUtf8(concatBytes(ids.flatMap((id) => spelled(id) ?? []))),
  };
}

export function branchTasks(replay: Replay): Task[] {
  const { branch } = replay.options;
  if (!branch) return [];
  let prepared: ReturnType<typeof prepare> | undefined;
  return Array.from({ length: branch.count }, (_, sample) => ({
    nodes: [Math.min(branch.node, replay.trace.nodes.length - 1)],
    async run(server) {
      prepared ??= prepare(replay, branch);
      const { prompt, chosen, sampling: common, notes, lead } = await prepared;
      // One seed for all would draw one continuation N times.
      const sampling = typeof common.seed === 'number' ? { ...common, seed: common.seed + sample } : common;
      const reply = await continueFrom(server, prompt, sampling);
      return [
        {
          node: branch.node,
          offset: branch.offset,
          sent: 'ids',
          ...reply,
          text: lead + reply.text,
          chosen,
          sampling,
          notes,
        },
      ];
    },
  }));
}
