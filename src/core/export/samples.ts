import { toUtf8 } from '../support/bytes';
import type { JsonObject } from '../support/json';
import { finiteOrNull } from '../support/json';
import { at } from '../support/lists';
import { countBranches, graphOf, pathTo, trainingBranches, whyUntrained } from '../trace/graph';
import { withIdsAdvice } from '../trace/missing-ids';
import { isSampledAt, type TraceNode, type ValueColumn, weightVersionAt } from '../trace/node';
import { describeMarks } from '../trace/notes';
import { metricsOf } from '../trace/summary';
import { hasTokens, type Trace, totalReward } from '../trace/trace';
import { exportedValue, promptIdsOf, whyInexact } from './exactness';
import type { Exporter } from './exporter';

export const exportSamples: Exporter = async function* (rollouts, { leaveOut }) {
  for await (const { trace, marks } of rollouts) {
    const cause = whyNoSamples(trace);
    if (cause) {
      leaveOut(trace.id, cause);
      continue;
    }
    // Under one key, since trainers take `labels` for target ids.
    const marked = marks && { marks: describeMarks(trace, marks) };
    for (const [branch, { trained }] of countBranches(trace).entries()) {
      if (trained) yield toUtf8(`${JSON.stringify({ ...sampleOf(trace, branch), ...marked })}\n`);
    }
  }
};

function whyNoSamples(trace: Trace): string | undefined {
  const inexact = hasTokens(trace) ? whyInexact(trace) : 'it has no token ids';
  const cause = whyUntrained(trace) ?? (inexact && withIdsAdvice(inexact, trace));
  return cause ?? (countBranches(trace).some(({ trained }) => trained) ? undefined : 'none of its tokens is trained');
}

function sampleOf(trace: Trace, branch: number): JsonObject {
  const owners = trainingBranches(trace);
  const path = pathTo(trace, at(graphOf(trace).leaves, branch)).map((position) => ({
    node: at(trace.nodes, position),
    isTrainedHere: owners[position] === branch,
  }));
  const perToken = <T>(valueFor: (node: TraceNode, offset: number, isTrainedHere: boolean) => T) => {
    const values: T[] = [];
    for (const { node, isTrainedHere } of path) {
      for (let offset = 0; offset < node.tokenIds.length; offset++) values.push(valueFor(node, offset, isTrainedHere));
    }
    return values;
  };
  const column = (name: ValueColumn) => perToken((node, offset) => exportedValue(node, name, offset));
  const ifKnown = (name: ValueColumn) => (path.some(({ node }) => node.values[name]) ? column(name) : undefined);
  const weights = (stream: string) =>
    perToken((node, offset, isTrainedHere) => {
      const weight = finiteOrNull(node.lossWeights?.[stream]?.[offset]);
      return isTrainedHere || weight === null ? weight : 0;
    });
  const metrics = metricsOf(trace);
  const streams = [...new Set(path.flatMap(({ node }) => Object.keys(node.lossWeights ?? {})))];

  return {
    id: `${trace.id}/${branch}`,
    trace: trace.id,
    branch,
    reward: totalReward(trace),
    group: trace.episode.group ?? null,
    task: trace.episode.task ?? null,
    step: trace.episode.step ?? null,
    model: trace.model ?? null,
    metrics: Object.keys(metrics).length ? metrics : undefined,
    advantage: trace.advantage,
    prompt_ids: promptIdsOf(trace),
    token_ids: perToken((node, offset) => node.tokenIds[offset]),
    mask: perToken((node, offset, isTrainedHere) => isTrainedHere && isSampledAt(node, offset)),
    logprobs: column('logprobs'),
    advantages: ifKnown('advantages'),
    reference_logprobs: ifKnown('referenceLogprobs'),
    weight_versions: path.some(({ node }) => node.weightVersions)
      ? perToken((node, offset) => weightVersionAt(node, offset) ?? null)
      : undefined,
    loss_weights: streams.length ? Object.fromEntries(streams.map((name) => [name, weights(name)])) : undefined,
  };
}
