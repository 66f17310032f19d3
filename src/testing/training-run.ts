import { makeNode, random } from './generate';

const ENVS = ['math', 'code-repair', 'web-search'];
const REPLIES = [
  'First I will restate the problem, then check each case in turn.\nThe total comes to 42.',
  'The test fails because the cache key leaves out the locale, so I will add it and run the suite again.',
  'The two sources disagree about the year. I will search for the original report before answering.',
];

/** One rollout of a made-up run in which reward rises, replies lengthen and the trainer drifts from the sampler. */
function trainingEpisode({ id, step, task, progress, skill, next }) {
  const difficulty = ((task * 37) % 100) / 100;
  const truncated = next() < 0.02 + 0.2 * progress ** 3;
  const failed = next() < 0.01;
  const correct = Number(!truncated && next() < 1.6 * skill * Math.sqrt(progress) + 0.5 - difficulty);
  const reply = (parent) => {
    const node = makeNode(
      parent,
      'assistant',
      12 + Math.floor((20 + 60 * progress) * (truncated ? 2 : 0.5 + next())),
      next,
    );
    const drift = 0.1 + 0.3 * progress ** 4;
    node.message.content = REPLIES[task % REPLIES.length];
    return {
      ...node,
      trainer_logprobs: node.logprobs.map((logprob) => logprob - Math.round(next() * drift * 1e3) / 1e3),
    };
  };
  const nodes = [makeNode(undefined, 'user', 16, random(task + 1)), reply(0)];
  nodes[0].message.content = `Solve problem ${task}.`;
  if (next() < (progress > 0.6 ? 0.25 : 0.04)) nodes.push(reply(0));
  const trace = {
    id,
    agent: { model: 'Qwen/Qwen3-8B' },
    nodes,
    calls: [{ node: nodes.length - 1, finish_reason: truncated ? 'length' : 'stop' }],
    rewards: failed ? {} : { correct: { score: correct, weight: 1 } },
    metrics: { tool_calls: Math.floor(next() * 6), judge_score: Math.round(next() * 100) / 100 },
    ok: !failed,
    stop_condition: 'agent_completed',
    errors: failed ? [{ type: 'SandboxTimeout', message: 'No answer in 600 s' }] : [],
  };
  return {
    id: `episode-${id}`,
    ok: !failed,
    env: { id: ENVS[task % ENVS.length] },
    task: { data: { name: `problem-${task}` } },
    group: { id: `s${step}-p${task}` },
    run: { type: 'train', work: { step } },
    traces: [trace],
  };
}

function storeAdvantages(traces) {
  const scored = traces.filter(({ ok }) => ok);
  const mean = scored.reduce((total, { rewards }) => total + rewards.correct.score, 0) / scored.length;
  for (const { nodes, rewards } of scored)
    for (const node of nodes.filter(({ sampled }) => sampled))
      node.advantages = node.logprobs.map(() => Math.round((rewards.correct.score - mean) * 1e3) / 1e3);
}

/** Verifiers episodes for steps `from` to `steps`. A trace's id is `s<step>-p<task>-r<member>`. */
export function trainingRun({ steps = 20, from = 1, groups = 4, size = 4, tasks = 40, skill = 0.6, seed = 1 } = {}) {
  const next = random(seed);
  const episodes = [];
  for (let step = from; step <= steps; step++) {
    for (let group = 0; group < groups; group++) {
      const task = ((step - 1) * groups + group) % tasks;
      const members = Array.from({ length: size }, (_, member) =>
        trainingEpisode({ id: `s${step}-p${task}-r${member}`, step, task, progress: step / steps, skill, next }),
      );
      storeAdvantages(members.map(({ traces }) => traces[0]));
      episodes.push(...members);
    }
  }
  return episodes;
}
