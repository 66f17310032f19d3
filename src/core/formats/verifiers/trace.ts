import * as z from 'zod/mini';
import { readTool } from '../../protocols/chat/message';
import { isDeferred } from '../../support/column';
import { decode, decodeObject, joinPath, maybe } from '../../support/decode';
import { asNumber, asString, dig, type JsonObject, mapValues } from '../../support/json';
import { readMediaTokens } from '../../trace/media';
import type { Episode, ModelCall, Trace } from '../../trace/trace';
import { listOf, readBoolean } from '../shared/fields';
import { Problems } from '../shared/problems';
import { readCall, readErrors } from './calls';
import { readNodes } from './nodes';

const readObjects = listOf(decodeObject);
const readList = listOf((item) => item);
const metricSchema = z.number();

/** NaN and infinity too, which a rule reports. */
const anyNumber = z.custom<number>((value) => typeof value === 'number');
const rewardSchema = z.union([anyNumber, z.object({ score: maybe(anyNumber), weight: maybe(z.number()) })], {
  error: 'a number or {score, weight}',
});

/** Reads every shape of a verifiers v1 trace by the keys it has; its `version` has gone both up and down. */
export function readTrace(value: unknown, path: string, episode: Episode, fallbackId: string): Trace {
  const wire = decodeObject(value, path);
  const wireNodes = readObjects(wire.nodes, joinPath(path, 'nodes'));
  const problems = new Problems();
  const field = <T>(key: string, read: (value: unknown, path: string) => T) =>
    problems.optional(wire[key], (item) => read(item, joinPath(path, key)));
  const list = (key: string) => field(key, readList);
  const map = <T>(key: string, read: (value: unknown, path: string) => T | null) =>
    mapValues(
      field(key, decodeObject) ?? {},
      (entry, name) => problems.optional(entry, (item) => read(item, joinPath(path, key, name))) ?? null,
    );

  const nodes = readNodes(wireNodes, joinPath(path, 'nodes'), problems);
  const errors = field('errors', readErrors) ?? [];
  const calls =
    callsToRead(list('calls'), wireNodes)?.flatMap(
      (call, i) => problems.optional(call, (it) => readCall(it, joinPath(path, 'calls', i))) ?? [],
    ) ?? callsStoredOnNodes(wireNodes, joinPath(path, 'nodes'), problems);
  const agent = dig(wire, 'agent', 'config') ?? wire.agent;

  return {
    id: asString(wire.id) || (asNumber(wire.id)?.toString() ?? fallbackId),
    episode,
    agent: asString(dig(wire, 'agent', 'name')),
    trainable: dig(wire, 'agent', 'trainable') !== false,
    rendererModel: asString(dig(agent, 'client', 'renderer_model_name')),
    model: calls.find((call) => call.model)?.model ?? asString(dig(agent, 'model')),
    tools: list('tools')?.map(readTool) ?? [],
    nodes,
    calls: calls.map((call, i) => {
      if (call.node === undefined || nodes[call.node]) return call;
      problems.add(joinPath(path, 'calls', i, 'node'), `${call.node} is not a node of this trace.`);
      return { ...call, node: undefined };
    }),
    rewards: map('rewards', readReward),
    metrics: map('metrics', (metric, at) =>
      typeof metric === 'boolean' ? Number(metric) : decode(metricSchema, metric, at),
    ),
    ok: field('ok', readBoolean) ?? errors.length === 0,
    stopCondition: asString(wire.stop_condition),
    errors,
    phases: readPhases(wire.timing),
    mediaTokens: readMediaTokens(wire.mm_token_type_id_map),
    problems: problems.found,
  };
}

/** A row shows only the first model and the last ending, so an outline reads those calls alone. */
function callsToRead(calls: unknown[] | undefined, wireNodes: JsonObject[]): unknown[] | undefined {
  if (!calls || !wireNodes.some((node) => isDeferred(node.token_ids))) return calls;
  return [calls.find((call) => dig(call, 'model')), calls.findLast((call) => !dig(call, 'error'))];
}

function readReward(value: unknown, path: string): Trace['rewards'][string] {
  const reward = typeof value === 'number' ? value : decode(rewardSchema, value, path);
  // Plain numbers were weighted before they were written.
  if (typeof reward === 'number') return { score: reward, weight: 1 };
  return reward.score === undefined ? null : { score: reward.score, weight: reward.weight ?? 1 };
}

/** The oldest files have no `calls`; each assistant node carries its own finish reason and usage. */
function callsStoredOnNodes(wireNodes: JsonObject[], path: string, problems: Problems): ModelCall[] {
  return wireNodes.flatMap(({ sampled, finish_reason, usage }, node) => {
    if (!sampled && !finish_reason) return [];
    return (
      problems.optional({ node, finish_reason, usage }, (call) => readCall(call, joinPath(path, node)), node) ?? []
    );
  });
}

function readPhases(timing: unknown): Trace['phases'] {
  if (!timing) return [];
  return ['boot', 'setup', 'agent', 'generation', 'finalize', 'scoring'].flatMap((key) => {
    const start = asNumber(dig(timing, key, 'start'));
    const end = asNumber(dig(timing, key, 'end')) || undefined;
    return start ? [{ name: key === 'generation' ? 'agent' : key, start, end }] : [];
  });
}
