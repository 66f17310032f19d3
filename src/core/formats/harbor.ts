import { asString, dig } from '../support/json';
import { emptyTrace, type Trace, type TraceError } from '../trace/trace';
import { atif, readTrajectories } from './atif';
import type { Importer } from './importer';
import type { RunLayout } from './layouts';
import { episodeOf, groupOf } from './shared/episode';
import { epochSeconds, Fields, hasKeys, listOf, numbersIn, rewardsOf } from './shared/fields';
import { Problems } from './shared/problems';

const TRAJECTORY = /(?<=^|\/)(steps\/[^/]+\/)?agent\/trajectory(\.cont-\d+)?\.json$/;
const TRIAL_LOG = /(?<=^|\/)trial\.log$/;

/** A trial is read from its `result.json`. One that is still running has none, and shows as a plain trajectory. */
export const harborLayout: RunLayout = {
  rollouts: /(^|\/)trajectory[^/]*\.json$/,
  // The job has a result.json too.
  optional: /(^|\/)result\.json$/,
  root: /([^/]+\/)?((steps\/[^/]+\/)?agent\/trajectory[^/]*|result)\.json$/,
  bundles(paths) {
    const trials = new Map<string, string[]>();
    for (const path of paths) {
      const trajectory = TRAJECTORY.exec(path);
      const inside = trajectory ?? TRIAL_LOG.exec(path);
      if (!inside) continue;
      const folder = path.slice(0, inside.index);
      trials.set(folder, [...(trials.get(folder) ?? []), ...(trajectory ? [path] : [])]);
    }
    // The rest of a trial's folder has the agent's own logs, which tell the same rollout again.
    return [...trials].map(([folder, parts]) => ({ path: `${folder}result.json`, parts, isAlone: true }));
  },
};

const PHASES = ['environment_setup', 'agent_setup', 'agent_execution', 'verifier'];

function readException(holder: Fields): TraceError[] {
  const exception = holder.child('exception_info');
  if (!exception) return [];
  return [
    {
      type: exception.text('exception_type') ?? 'Error',
      message: exception.text('exception_message') ?? '',
      traceback: exception.text('exception_traceback'),
    },
  ];
}

function scoresOf(holder: Fields): Record<string, number> {
  const rewards = holder.child('verifier_result')?.child('rewards');
  return numbersIn(Object.fromEntries(Object.keys(rewards?.wire ?? {}).map((name) => [name, rewards?.number(name)])));
}

const prefixed = (prefix: string, scores: Record<string, number>) =>
  Object.entries(scores).map(([name, score]) => [`${prefix}/${name}`, score]);

/** Harbor adds no rewards up, and leaves out of its means those of a trial that its own services failed. */
function readScores(trial: Fields, steps: Fields[]): Pick<Trace, 'rewards' | 'metrics'> {
  const scores = scoresOf(trial);
  const ofSteps = Object.fromEntries(steps.flatMap((step) => prefixed(step.text('step_name') ?? '', scoresOf(step))));
  if (trial.wire.reward_valid === false)
    return { rewards: {}, metrics: { ...Object.fromEntries(prefixed('invalid', scores)), ...ofSteps } };
  const [first = 'reward', ...others] = Object.keys(scores);
  const name = others.length ? 'reward' : first;
  return { rewards: rewardsOf(scores[name], name), metrics: { ...numbersIn(scores, [name]), ...ofSteps } };
}

/** The trial's trajectories, step by step, each before its continuations. */
function inOrder(related: unknown[], steps: Fields[]): { trajectory: unknown; path: string }[] {
  const stepOf = (path: string) => steps.findIndex((step) => path.includes(`steps/${step.wire.step_name}/agent/`));
  const continuation = (path: string) => Number(/\.cont-(\d+)\.json/.exec(path)?.[1] ?? 0);
  return related
    .flatMap((part) => {
      const path = asString(dig(part, 'file'));
      return path === undefined ? [] : { path, trajectory: dig(part, 'content') };
    })
    .sort((a, b) => stepOf(a.path) - stepOf(b.path) || continuation(a.path) - continuation(b.path));
}

export const harborTrial: Importer = {
  id: 'harbor-trial',
  recognises: (record) => hasKeys(record, 'task_name', 'trial_name'),
  read(record, fallbackId, related) {
    const trial = new Fields(record, '', new Problems());
    const { problems } = trial;
    const name = trial.label('trial_name') ?? fallbackId;
    const readSteps = listOf((step, path) => new Fields(step, path, problems));
    const steps = trial.optional('step_results', readSteps) ?? [];
    const parts = inOrder(related, steps).filter(({ trajectory, path }) => {
      if (!atif.recognises(trajectory)) problems.add(path, 'is not a whole ATIF trajectory. It is left out.');
      return atif.recognises(trajectory);
    });
    const read = problems.optional(parts.length ? parts : undefined, () => readTrajectories(parts, name));
    const [main = emptyTrace(name), ...subAgents] = read?.traces ?? [];
    const errors = [...steps, trial].flatMap(readException);
    if (!related.length && !errors.length)
      problems.add('', 'No agent/trajectory.json was read with this result. If there is one, open the folder.');
    const agent = asString(dig(record, 'agent_info', 'name')) ?? main.agent;
    const model = asString(dig(record, 'agent_info', 'model_info', 'name'));
    const env = trial.label('source');
    const task = trial.label('task_name');
    // One job can try several agents and models on a task.
    const episode = episodeOf({ id: name, env, task, group: groupOf(env, task, agent, model) });
    const { rewards, metrics } = readScores(trial, steps);
    const phases = PHASES.flatMap((phase) => {
      const [start, end] = ['started_at', 'finished_at'].map((key) => epochSeconds(dig(record, phase, key)));
      return start === undefined ? [] : { name: phase.replace('_', ' '), start, end };
    });
    const trace: Trace = {
      ...main,
      episode,
      agent,
      model: main.model ?? model,
      rewards,
      metrics: { ...main.metrics, ...metrics },
      info: { trial_name: name },
      phases,
      ok: !errors.length,
      errors,
      problems: [...main.problems, ...problems.found],
    };
    return { traces: [trace, ...subAgents.map((each) => ({ ...each, episode }))], skipped: read?.skipped ?? [] };
  },
};
