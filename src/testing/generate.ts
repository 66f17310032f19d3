import { random } from '../core/support/random';
import { exampleEpisode } from './fixtures';

export { random };

const [IM_START, IM_END, NEWLINE] = [151644, 151645, 198];
const ROLE_IDS = { system: 8948, user: 872, assistant: 77091, tool: 872 };

// Real Qwen3 ids of scripted prose, tool calls and logs.
const corpus = exampleEpisode('long_agent_loop').traces[0].nodes.flatMap((node) =>
  node.token_ids.filter((id) => id < 151643),
);

/** A verifiers node of exactly `length` tokens, with made-up logprobs if it is sampled. */
export function makeNode(parent, role, length, next = random()) {
  const start = Math.floor(next() * corpus.length);
  const body = Array.from({ length: length - 4 }, (_, i) => corpus[(start + i) % corpus.length]);
  const ids = [IM_START, ROLE_IDS[role], NEWLINE, ...body, IM_END];
  const sampled = role === 'assistant';
  const logprobs = sampled ? ids.slice(3).map(() => -Number((next() ** 8 * 7).toFixed(4))) : [];
  return {
    parent,
    message: { role, content: `${start}` },
    sampled,
    token_ids: ids,
    mask: ids.map((_, i) => sampled && i >= 3),
    is_content: ids.map((_, i) => i >= 3),
    logprobs,
  };
}

export const makeEpisode = (id, nodes) => ({
  id: `episode-${id}`,
  ok: true,
  task: { data: { name: id } },
  traces: [{ id, agent: { model: 'Qwen/Qwen3-8B' }, nodes, calls: [], rewards: { score: 1 }, ok: true }],
});

/** One branch of `tokens` tokens, in turns of `turnLength`. */
export function longEpisode(id, tokens, turnLength = 4000) {
  const next = random(tokens);
  const nodes = [];
  for (let made = 0; made < tokens; made += turnLength) {
    nodes.push(makeNode(nodes.length ? nodes.length - 1 : undefined, 'user', turnLength / 8, next));
    nodes.push(makeNode(nodes.length - 1, 'assistant', (turnLength * 7) / 8, next));
  }
  return makeEpisode(id, nodes);
}

/** `branches` branches of `turns` turns each, every one leaving some earlier reply. */
export function bushyEpisode(id, branches, turns) {
  const next = random(branches);
  const nodes = [makeNode(undefined, 'system', 200, next)];
  for (let branch = 0; branch < branches; branch++) {
    const forkable = nodes.filter((_node, i) => i % 2 === 0 && nodes[i + 1]?.parent === i);
    let parent = branch ? nodes.indexOf(forkable[Math.floor(next() * forkable.length)]) : 0;
    for (let turn = 0; turn < turns; turn++) {
      parent = nodes.push(makeNode(parent, 'user', 20 + Math.floor(next() * 100), next)) - 1;
      parent = nodes.push(makeNode(parent, 'assistant', 20 + Math.floor(next() * 200), next)) - 1;
    }
  }
  return makeEpisode(id, nodes);
}

export const jsonLines = (records) => `${records.map((record) => JSON.stringify(record)).join('\n')}\n`;

/** Text that a shell, Python or a terminal would act on if it were quoted wrongly. */
export const AWKWARD_BODY = {
  messages: [{ role: 'user', content: 'it\'s "$(echo x)" `echo y` \\n\n\u001b[31m \u202e 🦩' }],
  stream: true,
  stop: null,
  logprobs: false,
  temperature: 1e-7,
};
