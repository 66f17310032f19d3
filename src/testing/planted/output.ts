import { random } from '../generate';
import { encode } from '../token-server';

const MODEL = 'Qwen/Qwen3-8B';
const STARTED = 1787400000;

function promptNode(parent, role, content, rendered = content) {
  const [head, body, tail] = [`<|im_start|>${role}\n`, rendered, '<|im_end|>\n'].map(encode);
  const token_ids = [...head, ...body, ...tail];
  return {
    parent,
    message: { role, content },
    sampled: false,
    token_ids,
    mask: token_ids.map(() => false),
    is_content: token_ids.map((_id, offset) => offset >= head.length && offset < head.length + body.length),
    logprobs: [],
  };
}

const SYSTEM = 'You are a concise assistant.';
const withTools = (tools) =>
  `${SYSTEM}\n\n# Tools\n\n<tools>\n${tools.map((tool) => JSON.stringify({ type: 'function', function: tool })).join('\n')}\n</tools>`;

/** A verifiers episode of one reply. `sampled` is its text or ids; `logprobAt` overrides the made-up logprobs. */
export function oneReply({
  name = 'question',
  question = 'What is 12 times 12?',
  sampled,
  message,
  generationPrompt = '<|im_start|>assistant\n',
  sampling = {},
  finish = 'stop',
  tools = [],
  reward = 0,
  logprobAt = () => undefined,
}) {
  const head = encode(generationPrompt);
  const ids = typeof sampled === 'string' ? encode(sampled) : sampled;
  const next = random(ids.length);
  const mask = [...head.map(() => false), ...ids.map(() => true)];
  const prompt = [
    promptNode(undefined, 'system', SYSTEM, tools.length ? withTools(tools) : SYSTEM),
    promptNode(0, 'user', question),
  ];
  const reply = {
    parent: 1,
    message: { role: 'assistant', ...message },
    sampled: true,
    token_ids: [...head, ...ids],
    mask,
    is_content: mask,
    logprobs: ids.map((_id, rank) => Number((logprobAt(rank) ?? -0.0005 - next() ** 6 * 2.5).toFixed(4))),
  };
  const call = {
    node: 2,
    model: MODEL,
    endpoint: '/chat/completions',
    sampling: { temperature: 1, max_tokens: 1024, ...sampling },
    finish_reason: finish,
    usage: {
      prompt_tokens: prompt.flatMap((node) => node.token_ids).length + head.length,
      completion_tokens: ids.length,
    },
    time: { start: STARTED, end: STARTED + 0.2 + ids.length / 50 },
  };
  return {
    id: `episode-${name}`,
    ok: true,
    task: { data: { name, prompt: question } },
    traces: [
      {
        id: name,
        agent: { config: { model: MODEL }, name: 'agent', trainable: true },
        tools,
        nodes: [...prompt, reply],
        calls: [call],
        rewards: { correct: { score: reward, weight: 1 } },
        is_completed: true,
        ok: true,
        stop_condition: 'agent_completed',
      },
    ],
  };
}

export const thinking = (reasoning, rest) => `<think>\n${reasoning}\n</think>\n\n${rest}`;

export const TIMETABLE = {
  name: 'next_train',
  description: 'The next train to a city.',
  parameters: { type: 'object', properties: { to: { type: 'string' } }, required: ['to'] },
};
export const TRAIN_CALL = '<tool_call>\n{"name": "next_train", "arguments": {"to": "Ghent"}}\n</tool_call>';

function pastTheStop() {
  const reasoning = 'A week has 7 days, and 6 times 7 is 42.';
  const rest =
    'There are 42 days.<|im_end|>\n<|im_start|>user\nAnd in nine weeks?<|im_end|>\n<|im_start|>assistant\n63 days.';
  return oneReply({
    name: 'days_in_weeks',
    question: 'How many days are in six weeks?',
    sampled: thinking(reasoning, `${rest}<|endoftext|>`),
    message: { reasoning_content: reasoning, content: rest.replace(/<\|\w+\|>/g, '') },
  });
}

function cutButFinished() {
  const reasoning = 'The trip is 150 km at 60 km/h, so I divide.';
  const content = 'The time is 150 / 60 hours, which comes to 2';
  const sampled = encode(thinking(reasoning, content));
  return oneReply({
    name: 'travel_time',
    question: 'How long does 150 km take at 60 km/h?',
    sampled,
    message: { reasoning_content: reasoning, content },
    sampling: { max_tokens: sampled.length },
  });
}

function thinksAnyway() {
  const reasoning = 'Canberra is the capital, though Sydney is larger.';
  return oneReply({
    name: 'capital_city',
    question: 'What is the capital of Australia?',
    sampled: thinking(reasoning, 'Canberra.<|im_end|>'),
    message: { reasoning_content: reasoning, content: 'Canberra.' },
    sampling: { enable_thinking: false },
    reward: 1,
  });
}

function callLeftInText() {
  const reasoning = 'I need the timetable for this.';
  return oneReply({
    name: 'train_times',
    question: 'When is the next train to Ghent?',
    tools: [TIMETABLE],
    sampled: thinking(reasoning, `${TRAIN_CALL}<|im_end|>`),
    message: { reasoning_content: reasoning, content: TRAIN_CALL },
  });
}

function loopsToTheCap() {
  const reasoning = `91 is odd, and its digits add up to 10.${' Wait, let me check that again.'.repeat(30)}`;
  const sampled = encode(`<think>\n${reasoning}`);
  return oneReply({
    name: 'prime_check',
    question: 'Is 91 a prime number?',
    sampled,
    message: { reasoning_content: reasoning, content: '' },
    sampling: { max_tokens: sampled.length },
    finish: 'length',
    logprobAt: (rank) => (rank > 32 ? -0.001 - 4 / rank ** 1.3 : undefined),
  });
}

function stopLeftInText() {
  const reasoning = '15% of 80 is 0.15 times 80, which is 12.';
  return oneReply({
    name: 'percentage',
    question: 'What is 15% of 80? Answer with the number alone.',
    sampled: thinking(reasoning, '12<|im_end|>'),
    message: { reasoning_content: reasoning, content: '12<|im_end|>' },
  });
}

/** Each episode raises its rule, and no other warning or error. */
export const OUTPUT_FAULTS: { rule: string; episode: object }[] = [
  { rule: 'ran-past-stop', episode: pastTheStop() },
  { rule: 'truncation-hidden', episode: cutButFinished() },
  { rule: 'thinking-flag-ignored', episode: thinksAnyway() },
  { rule: 'tool-call-unparsed', episode: callLeftInText() },
  { rule: 'repetition-loop', episode: loopsToTheCap() },
  { rule: 'special-token-text', episode: stopLeftInText() },
];
