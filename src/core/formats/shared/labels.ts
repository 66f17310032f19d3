import * as z from 'zod/mini';
import { wholeNumber } from '../../support/decode';
import type { Trace } from '../../trace/trace';
import { groupOf } from './episode';
import { rewardsOf } from './fields';

const score = z.pipe(z.union([z.number(), z.boolean()], { error: 'a finite number' }), z.transform(Number));
const NAME = { error: 'a name or a number' };
const name = z.pipe(z.union([z.string().check(z.regex(/./s, NAME)), z.number()], NAME), z.transform(String));

/** What whoever ran a rollout knows about it, and its calls do not say. Null takes an earlier value back. */
export const LABEL_FIELDS = {
  reward: z.nullish(score),
  metrics: z.nullish(z.record(z.string(), z.nullable(score))),
  task: z.nullish(name),
  group: z.nullish(name),
  step: z.nullish(wholeNumber),
};
export const labelsSchema = z.object(LABEL_FIELDS);
export type LabelChange = z.infer<typeof labelsSchema>;

export interface Labels {
  reward?: number;
  metrics?: Record<string, number>;
  task?: string;
  group?: string;
  step?: number;
}

const merged = <T>(earlier: T | undefined, later: T | null | undefined) =>
  later === null ? undefined : (later ?? earlier);

/** Metrics merge name by name. */
export function mergeLabels(labels: Labels, change: LabelChange): Labels {
  const metrics = Object.entries(change.metrics === null ? {} : { ...labels.metrics, ...change.metrics }).filter(
    (entry): entry is [string, number] => entry[1] !== null,
  );
  return {
    reward: merged(labels.reward, change.reward),
    metrics: metrics.length ? Object.fromEntries(metrics) : undefined,
    task: merged(labels.task, change.task),
    group: merged(labels.group, change.group),
    step: merged(labels.step, change.step),
  };
}

/** With no group given, the rollouts of one task in one step make a group. */
export function withLabels(trace: Trace, labels: Labels): Trace {
  if (Object.values(labels).every((label) => label === undefined)) return trace;
  const { reward, metrics = {}, task, group, step } = labels;
  const { episode } = trace;
  const sharedTask = task ?? episode.group;
  return {
    ...trace,
    isLabelled: true,
    rewards: rewardsOf(reward),
    metrics,
    episode: {
      ...episode,
      step,
      task: task ?? episode.task,
      group: group ?? (sharedTask && groupOf(step, sharedTask)),
    },
  };
}
