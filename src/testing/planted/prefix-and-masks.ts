import { Rollout } from './prefix-and-masks-rollout';

const SYSTEM = 'You are a helpful assistant. Keep your answers short.';
const ask = (name, question) => new Rollout(name).say('system', SYSTEM).say('user', question);

const STOCK_TOOL = {
  name: 'check_stock',
  description: 'How many of an item a shop has.',
  parameters: { type: 'object', properties: { item: { type: 'string' }, shop: { type: 'string' } } },
};
const toolCall = (json) => ({
  markup: `<tool_call>\n{"name": "check_stock", "arguments": ${json}}\n</tool_call>`,
  tool_calls: [{ id: 'call-1', name: 'check_stock', arguments: json }],
});

/** A tool call and its answer. With `resent`, the second prompt has the call with those arguments instead. */
export function stockRollout(name, sampled, resent = undefined) {
  const rollout = new Rollout(name);
  rollout.tools = [STOCK_TOOL];
  const { markup, tool_calls } = toolCall(sampled);
  rollout
    .say('system', SYSTEM, { text: `${SYSTEM}\n\n# Tools\n\n<tools>\n${JSON.stringify(STOCK_TOOL)}\n</tools>` })
    .say('user', 'Does the harbour shop still have kettles?')
    .reply('', { pieces: [markup], tool_calls });
  if (resent) {
    const again = toolCall(resent);
    rollout.from(1).say('assistant', '', { text: again.markup, tool_calls: again.tool_calls });
  }
  return rollout
    .say('tool', 'Seven kettles are in stock.', { tool_call_id: 'call-1' })
    .reply('Yes, the harbour shop has seven kettles left.');
}

/** Two turns, with `lead` between the first reply and the second question. */
export const recipeRollout = (name, lead = '\n') =>
  ask(name, 'How long should I boil an egg for a soft yolk?')
    .reply('About six minutes, then cool it in cold water.')
    .say('user', 'And for a firm one?', { lead })
    .reply('Give it ten minutes instead.');

/** One call for each time in `clock`, which the system prompt shows. */
export function clockRollout(name, clock) {
  const turns = [
    ['Which planet is closest to the sun?', 'Mercury is the closest planet.'],
    ['And which is the largest?', 'Jupiter is the largest by far.'],
    ['Which has the brightest rings?', 'Saturn has the brightest rings.'],
  ];
  const rollout = new Rollout(name);
  clock.forEach((time, turn) => {
    if (time !== clock[turn - 1]) {
      rollout.from(undefined).say('system', `The time is ${time}. ${SYSTEM}`);
      for (const [question, answer] of turns.slice(0, turn)) rollout.say('user', question).say('assistant', answer);
    }
    rollout.say('user', turns[turn][0]).reply(turns[turn][1]);
  });
  return rollout;
}

function drifted() {
  const answer = 'Take the northbound train and change at the second stop.';
  return ask('train_directions', 'How do I get to the museum from here?')
    .reply(answer, { pieces: ['Take the northbound tr', 'ain and change at the second stop.'] })
    .from(1)
    .say('assistant', answer)
    .say('user', 'How long does that take?')
    .reply('About twenty minutes, including the change.');
}

function shiftedLeft() {
  const rollout = recipeRollout('boiled_egg');
  for (const node of rollout.nodes) node.mask = [...node.mask.slice(1), false];
  return rollout;
}

function trainedOnToolResult() {
  const rollout = stockRollout('shop_inventory', '{"item": "kettle", "shop": "harbour"}');
  rollout.nodes[3].mask.fill(true);
  return rollout;
}

function withoutLastLogprob() {
  const rollout = ask('unit_conversion', 'How many metres are there in three kilometres?');
  rollout.reply('Three kilometres are 3,000 metres.').nodes[2].logprobs.pop();
  return rollout;
}

export const PREFIX_AND_MASK_FAULTS: { rule: string; episode: object }[] = Object.entries({
  'retokenization-drift': drifted(),
  'tool-call-rewritten': stockRollout(
    'kettle_stock',
    '{"item":"kettle","shop":"harbour"}',
    '{"item": "kettle", "shop": "harbour"}',
  ),
  'prompt-head-changed': clockRollout('planet_quiz', ['09:14:02', '09:14:05', '09:14:09']),
  'turn-boundary-malformed': recipeRollout('breakfast_timing', ''),
  'mask-shifted': shiftedLeft(),
  'mask-covers-input': trainedOnToolResult(),
  'logprob-count': withoutLastLogprob(),
}).map(([rule, rollout]) => ({ rule, episode: rollout.episode() }));

/** A fresh copy of the episode in which `rule`'s fault is planted. */
export const plantedEpisode = (rule) =>
  structuredClone(PREFIX_AND_MASK_FAULTS.find((fault) => fault.rule === rule).episode);
