import { closeSync, openSync, writeSync } from 'node:fs';
import { qwen3 } from '../src/testing/fixtures';
import { makeNode, random } from '../src/testing/generate';
import { tempFolder } from '../src/testing/processes';
import { sized } from './size';

const DISTINCT_EPISODES = sized(64, 2);

/** A multi-turn episode of 4k to 36k tokens whose messages are its decoded ids. `@` marks what differs between copies. */
function episodeOf(seed) {
  const next = random(seed * 2654435761);
  const nodes = [];
  const calls = [];
  for (let turn = 0, turns = 2 + Math.floor(next() * 17); turn < turns; turn++) {
    for (const [role, length] of [
      ['user', 300 + next() * 900],
      ['assistant', 500 + next() * 1500],
    ]) {
      const node = makeNode(nodes.length ? nodes.length - 1 : undefined, role, Math.floor(length), next);
      // As in a real run, they are 32-bit floats written in full, and four in ten are exactly 0.
      const logprobs = node.logprobs.map(() => (next() < 0.4 ? 0 : Math.fround(-(next() ** 8) * 7)));
      nodes.push({
        ...node,
        logprobs,
        message: { role, content: Buffer.from(qwen3().decode(node.token_ids.slice(3, -1))).toString() },
      });
    }
    calls.push({ node: nodes.length - 1, model: 'Qwen/Qwen3-8B', sampling: { temperature: 1 }, finish_reason: 'stop' });
  }
  const trace = { id: '@id', nodes, calls, rewards: { correct: { score: '@reward', weight: 1 } }, ok: true };
  return {
    id: '@id',
    group: { id: '@group' },
    run: { work: { step: '@step' } },
    task: { data: { name: '@group' } },
    ok: true,
    traces: [trace],
  };
}

/** One row for the whole rollout, with a logprob of 0 outside the mask. */
function flatten(nodes) {
  const padded = ({ mask, logprobs }) => [...Array(mask.length - logprobs.length).fill(0), ...logprobs];
  return {
    ids: nodes.flatMap((node) => node.token_ids),
    mask: nodes.flatMap((node) => node.mask.map(Number)),
    logprobs: nodes.flatMap(padded),
  };
}

/** The same rollout as each format holds it. */
export const FORMATS = {
  verifiers: (episode) => episode,
  minimal({ traces: [{ nodes }] }) {
    const { ids, mask, logprobs } = flatten(nodes);
    const labels = { id: '@id', group: '@group', step: '@step', reward: '@reward', model: 'Qwen/Qwen3-8B' };
    return { ...labels, token_ids: ids, mask, logprobs };
  },
  slime({ traces: [{ nodes }] }) {
    const { ids, mask, logprobs } = flatten(nodes);
    const start = mask.indexOf(1);
    const response = { response_length: ids.length - start, loss_mask: mask.slice(start) };
    return { reward: '@reward', tokens: ids, ...response, rollout_log_probs: logprobs.slice(start) };
  },
  'NeMo RL'({ traces: [{ nodes }] }) {
    const { ids, mask, logprobs } = flatten(nodes);
    const batch = (row) => [[...row, ...Array(100).fill(0)]];
    const columns = { token_ids: batch(ids), token_loss_mask: batch(mask), generation_logprobs: batch(logprobs) };
    return { idx: 0, rewards: ['@reward'], input_lengths: [ids.length], ...columns };
  },
  'NeMo Gym'({ traces: [{ nodes }] }) {
    const output = nodes.slice(1).map(({ message, sampled, token_ids, logprobs }, before) => {
      const prompt = [...nodes.slice(0, before + 1).flatMap((node) => node.token_ids), ...token_ids.slice(0, 3)];
      const ids = { prompt_token_ids: prompt, generation_token_ids: token_ids.slice(3) };
      return { type: 'message', ...message, ...(sampled && { ...ids, generation_log_probs: logprobs }) };
    });
    return { responses_create_params: { input: [nodes[0].message] }, response: { output }, reward: '@reward' };
  },
};

const TINY = JSON.stringify({
  group: { id: '@group' },
  run: { work: { step: '@step' } },
  task: { data: { name: '@group' } },
  traces: [{ id: '@id', nodes: [makeNode(undefined, 'assistant', 6)], calls: [], rewards: { correct: '@reward' } }],
});

function write(templates, isEnough) {
  const path = `${tempFolder()}/traces.jsonl`;
  const file = openSync(path, 'w');
  const next = random(7);
  let bytes = 0;
  let episodes = 0;
  let pending = '';
  for (; !isEnough(bytes, episodes); episodes++) {
    const values = {
      id: episodes.toString(16).padStart(32, '0'),
      group: `task ${episodes >> 3}`,
      step: episodes >> 8,
      reward: Math.round(next() * 1000) / 1000,
    };
    const line = templates[episodes % templates.length].replace(/"@(id|group|step|reward)"/g, (_whole, name) =>
      JSON.stringify(values[name]),
    );
    bytes = bytes + line.length + 1;
    pending = `${pending}${line}\n`;
    if (pending.length > 2 ** 20) [pending] = ['', writeSync(file, pending)];
  }
  writeSync(file, pending);
  closeSync(file);
  return { path, episodes };
}

export const runOfSize = (gigabytes, format = 'verifiers') =>
  write(
    Array.from({ length: DISTINCT_EPISODES }, (_, seed) => JSON.stringify(FORMATS[format](episodeOf(seed + 1)))),
    (bytes) => bytes >= gigabytes * 1e9,
  );

export const runOfRows = (rows) => write([TINY], (_bytes, episodes) => episodes >= rows);
