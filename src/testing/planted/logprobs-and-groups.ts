import { random } from '../generate';
import { encode } from '../token-server';
import { simulateTurn } from './simulated-policy';

const MODEL = 'Qwen/Qwen3-8B';
const GOODS = ['notebooks', 'candles', 'mugs', 'lamps', 'scarves', 'kettles', 'plates', 'brushes'];
const OPENINGS = [
  'Let me work through this',
  'I will take it step by step',
  'First, the facts',
  'Start with the delivery',
];

function stockProblem(task, wording, isRight) {
  const [goods, crates, each, broken, sold] = [
    GOODS[task % GOODS.length],
    6 + task,
    14 + task,
    5 + task,
    19 + 2 * task,
  ];
  const [delivered, intact] = [crates * each, crates * each - broken];
  const left = intact - sold + (isRight ? 0 : 10);
  return {
    question: `A shop receives ${crates} crates of ${each} ${goods}. ${broken} arrive damaged and ${sold} are sold. How many are left to sell?`,
    reasoning: `${OPENINGS[wording % OPENINGS.length]}. There are ${crates} crates and each holds ${each} ${goods}, so the delivery is ${crates} times ${each}, which is ${delivered}. The damaged ones cannot be sold, so I take those away first: ${delivered} minus ${broken} is ${intact}. Then the shop sells ${sold} of the good ones, and ${intact} minus ${sold} is ${left}. The question asks only for what can still be sold, so the damaged ${goods} stay out of the count. Nothing else changes the stock.`,
    answer: `The shop has ${left} ${goods} left to sell.\n\n\\boxed{${left}}`,
  };
}

const promptNode = (question) => {
  const [head, body, tail] = ['<|im_start|>user\n', question, '<|im_end|>\n'].map(encode);
  const ids = [...head, ...body, ...tail];
  return {
    message: { role: 'user', content: question },
    sampled: false,
    token_ids: ids,
    mask: ids.map(() => false),
    is_content: ids.map((_, i) => i >= head.length && i < head.length + body.length),
    logprobs: [],
  };
};

/** The tokens before `replyOf(episode).logprobs[0]` in its node. */
export const REPLY_START = 3;
export const replyOf = (episode) => episode.traces[0].nodes[1];

/**
 * One group of answers to a word problem, as verifiers episodes. `policy` goes to `simulateTurn`. Members with the
 * same entry in `seeds` draw the same reply.
 */
export function simulatedGroup(task, { rewards = [1, 0, 1, 0], policy = {}, seeds, staleness = 1, step } = {}) {
  const mean = rewards.reduce((total, reward) => total + reward) / rewards.length;
  const name = `stock_count_${task}`;
  return rewards.map((reward, member) => {
    const seed = seeds?.[member] ?? 4100 + 16 * task + member;
    const { question, reasoning, answer } = stockProblem(task, seed, reward > 0);
    const prompt = promptNode(question);
    const head = encode('<|im_start|>assistant\n');
    const sampled = encode(`<think>\n${reasoning}\n</think>\n\n${answer}<|im_end|>`);
    const { sampler, trainer, temperature, topP } = simulateTurn(
      random(Math.imul(seed, 2654435761)),
      sampled.length,
      policy,
    );
    const mask = [...head.map(() => false), ...sampled.map(() => true)];
    const reply = {
      parent: 0,
      message: { role: 'assistant', content: answer, reasoning_content: reasoning },
      sampled: true,
      token_ids: [...head, ...sampled],
      mask,
      is_content: mask,
      logprobs: [...sampler],
      trainer_logprobs: [...trainer],
      advantages: sampled.map(() => Number((reward - mean).toFixed(4))),
    };
    const call = {
      node: 1,
      model: MODEL,
      endpoint: '/chat/completions',
      sampling: { temperature, top_p: topP, top_k: -1, min_p: 0, max_tokens: 1024, seed },
      finish_reason: 'stop',
      usage: { prompt_tokens: prompt.token_ids.length + head.length, completion_tokens: sampled.length },
    };
    const id = `stock-${task}-${member}`;
    return {
      id: `episode-${id}`,
      env: { id: 'stock-count' },
      task: { data: { name } },
      group: { id: name },
      run: { type: 'train', work: { type: 'train', step: step ?? 1 } },
      ok: true,
      traces: [
        {
          id,
          agent: { config: { model: MODEL }, name: 'agent', trainable: true },
          nodes: [prompt, reply],
          calls: [call],
          rewards: { correct: { score: reward, weight: 1 } },
          metrics: { staleness },
          ok: true,
          stop_condition: 'agent_completed',
        },
      ],
    };
  });
}

/** The rollout's scorer crashed after its reward of 0 had gone into the baseline. */
export function fail(episode) {
  const [trace] = episode.traces;
  Object.assign(trace, {
    ok: false,
    stop_condition: 'error',
    errors: [{ type: 'ScoringError', message: 'The checker timed out.' }],
  });
  trace.rewards.correct = null;
  for (const key of ['advantages', 'trainer_logprobs']) delete replyOf(episode)[key];
  episode.ok = false;
}

function damaged(episodes, member, damage) {
  damage(episodes[member]);
  return episodes;
}

const PAIR = [1, 0];

export const LOGPROB_AND_GROUP_FAULTS: { rule: string; episodes: object[] }[] = [
  { rule: 'logprob-wrong-token', episodes: simulatedGroup(1, { rewards: PAIR, policy: { shift: 1 } }) },
  { rule: 'logprob-scale-mismatch', episodes: simulatedGroup(2, { policy: { temperature: 0.6, raw: 'sampler' } }) },
  { rule: 'logprob-scale-mismatch', episodes: simulatedGroup(3, { policy: { topP: 0.9 } }) },
  { rule: 'trainer-sampler-gap', episodes: simulatedGroup(4, { rewards: PAIR, policy: { drift: 1.3 }, staleness: 9 }) },
  {
    rule: 'logprob-invalid',
    episodes: damaged(simulatedGroup(5, { rewards: PAIR }), 1, (episode) => {
      replyOf(episode).logprobs[57] = null;
    }),
  },
  { rule: 'zero-advantage', episodes: simulatedGroup(6, { rewards: [1, 1, 1] }) },
  { rule: 'group-duplicates', episodes: simulatedGroup(7, { rewards: [1, 1, 0], seeds: [42, 42, 43] }) },
  { rule: 'advantage-inconsistent', episodes: damaged(simulatedGroup(8), 3, fail) },
];
