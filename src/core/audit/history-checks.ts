import { at } from '../support/lists';
import { count } from '../support/words';
import { type Message, messageText } from '../trace/message';
import { type Check, textDifference } from './check';
import { differenceOf, startsWith } from './encoder';
import { sample, textsOf } from './play';
import { fail, pass, quoted, skip, type Verdict } from './result';
import { type Conversation, hasReasoning, type ScenarioName, sampledPlaces, upTo } from './scenarios';
import type { View } from './subject';

/** A sampled reply, and the messages that are added before the model is asked again. */
interface Step {
  conversation: Conversation;
  place: number;
  next: number;
  added: Message;
}

function stepsOf(conversation: Conversation): Step[] {
  const { messages } = conversation;
  const places = sampledPlaces(conversation);
  return places.flatMap((place, turn) => {
    const added = messages[place + 1];
    return added ? { conversation, place, next: places[turn + 1] ?? messages.length, added } : [];
  });
}

const ADDED: Record<string, string> = {
  tool: 'a tool result',
  user: 'a user turn',
  assistant: 'an injected reply',
  system: 'a system message',
};
const nameOf = ({ role }: Message) => ADDED[role] ?? `a ${role} message`;
const KEEP_IDS = 'or keep the sampled ids and append only the new turn, as token-in clients do';

function forkCost(view: View, { conversation, place }: Step, position: number): string {
  const { ids, promptIds } = sample(view, conversation, place);
  const changed = Math.min(ids.length - position, ids.length - promptIds.length);
  if (changed <= 0)
    return 'A trainer that finds the new turn by taking one render from the next cuts it in the wrong place.';
  const tokens = view.subject.encoder.isReal ? count(changed, 'sampled token') : 'the reply';
  return (
    'The rollout forks at every such turn, so its history is trained through again as another sample. ' +
    `A trainer that keeps only the last render trains ${tokens} here in a form or context that the model never had.`
  );
}

function judgePrefix(view: View, step: Step): Verdict {
  const { subject } = view;
  const { conversation, place, next, added } = step;
  const [earlier, later] = [view.history(upTo(conversation, place + 1)), view.prompt(upTo(conversation, next))];
  const seen = conversation.messages.slice(0, next);
  const lostThought = seen.find(({ reasoning }) => reasoning && !later.includes(reasoning.trim()));
  const holds = subject.encoder.isReal
    ? startsWith(subject.encode(later), subject.encode(earlier))
    : later.startsWith(earlier);
  if (holds && !(lostThought && subject.dialect.reasoning)) {
    const lost = seen.find((message) => textsOf(message).some((text) => !later.includes(text)));
    if (!lost) return pass(`The prefix survives ${nameOf(added)}.`);
    const what = lost.toolCalls ? 'a turn with a call' : lost.role === 'assistant' ? 'a reply' : nameOf(lost);
    return skip(`The prefix holds, but the template drops content from ${what}, so that shows nothing.`);
  }
  // A template that never writes reasoning agrees with itself, but not with what was sampled.
  const { prompt, text } = sample(view, conversation, place);
  const before: [string, string] = holds ? ['as sampled', prompt + text] : ['before', earlier];
  const difference = textDifference(view, before, [`after ${nameOf(added)}`, later]);
  const cause = lostThought
    ? 'Earlier reasoning is dropped'
    : later.startsWith(earlier)
      ? 'The same text becomes other tokens'
      : 'Earlier turns are written differently';
  return fail(`${cause} once ${nameOf(added)} follows message ${place + 1}.`, {
    difference,
    cost: forkCost(view, step, difference.position),
    fix: `${lostThought ? 'Write the reasoning of every reply' : 'Write each message the same way whatever follows it'}, ${KEEP_IDS}.`,
  });
}

/** The worst verdict, and the earliest of those. */
function worstOf(steps: Step[], judge: (step: Step) => Verdict): Verdict | undefined {
  let worst: Verdict | undefined;
  for (const step of steps) {
    const verdict = judge(step);
    if (verdict.result === 'fail') return verdict;
    if (worst?.result !== 'skipped') worst = verdict;
  }
  return worst;
}

const followsReasoning = ({ conversation, place }: Step) => hasReasoning(upTo(conversation, place + 1));

const prefixAfter = (name: string, scenarios: ScenarioName[], applies: (step: Step) => boolean): Check => ({
  name: `prefix-after-${name}`,
  scenarios,
  inEachMode: true,
  run: (view, conversation) => worstOf(stepsOf(conversation).filter(applies), (step) => judgePrefix(view, step)),
});
const prefixAfterRole = (role: string, ...scenarios: ScenarioName[]) =>
  prefixAfter(role, scenarios, (step) => step.added.role === role && !followsReasoning(step));

const IMAGE = { type: 'other', value: { type: 'image' } } as const;

const prefixWithImage: Check = {
  name: 'prefix-with-image',
  scenarios: ['chat'],
  run(view, plain) {
    const [first, ...rest] = plain.messages;
    if (!first || Array.isArray(first.content)) return undefined;
    const pictured = { ...first, content: [IMAGE, { type: 'text', text: messageText(first) } as const] };
    const conversation = { ...plain, messages: [pictured, ...rest] };
    const text = view.prompt(upTo(conversation, 1));
    if (text === view.prompt(upTo(plain, 1)) || text.includes("'type'") || !text.includes(messageText(first)))
      return skip('The template takes no images.');
    const judge = (each: Conversation) => worstOf(stepsOf(each), (step) => judgePrefix(view, step));
    if (judge(plain)?.result === 'fail') return skip('The prefix breaks without an image too.');
    const verdict = judge(conversation);
    if (verdict?.result !== 'pass') return verdict;
    return pass('The prefix survives with an image, whose placeholder is not expanded: that needs the processor.');
  },
};

function judgePrefill(view: View, step: Step): Verdict {
  const { conversation, place, next } = step;
  const [prompt, later] = [view.prompt(upTo(conversation, place)), view.prompt(upTo(conversation, next))];
  if (later.startsWith(prompt)) return pass('What the generation prompt writes is still there in history.');
  const history = view.history(upTo(conversation, place));
  const isEarlier = prompt.startsWith(history) && !later.startsWith(history);
  if (isEarlier) return skip('Not told apart from a prefix that breaks before it.');
  const difference = textDifference(view, ['the prompt', prompt], ['as history', later]);
  const lost = difference.sides[0].tokens.map(({ text }) => text).join('');
  return fail(`The prompt for message ${place + 1} has ${quoted(lost)}, which is gone once that turn is history.`, {
    difference,
    cost: forkCost(view, step, difference.position),
    fix: `Start each earlier reply with exactly what the generation prompt writes, ${KEEP_IDS}.`,
  });
}

function judgeJoin(view: View, step: Step): Verdict {
  const { subject } = view;
  const { conversation, place, next } = step;
  const { ids, prompt, text } = sample(view, conversation, place);
  const later = view.prompt(upTo(conversation, next));
  const isJoined = subject.encoder.isReal ? startsWith(subject.encode(later), ids) : later.startsWith(prompt + text);
  const prefix = judgePrefix(view, step);
  if (isJoined)
    return prefix.result === 'skipped'
      ? prefix
      : pass('A reply cut at its stop token, plus the new turn, equals one full render.');
  if (prefix.result !== 'pass' || !later.startsWith(prompt))
    return skip('Not told apart from the broken prefix or generation prompt in this scenario.');
  const difference = differenceOf(subject.encoder, ['as sampled', ids], ['one full render', subject.encode(later)]);
  const merges = later.startsWith(prompt + text);
  const place1 = `message ${place + 1}`;
  return fail(
    merges
      ? `Tokens merge across the edge of ${place1}${at(conversation.messages, place).reasoning ? '' : ', a reply with no reasoning'}, so its text gives other ids than were sampled.`
      : `The next prompt does not hold ${place1} as it was sampled, through its stop token.`,
    {
      difference,
      cost: forkCost(view, step, difference.position),
      fix: `${merges ? 'End the generation prompt on a special token' : 'Close each earlier reply with the token on which it stopped'}, ${KEEP_IDS}.`,
    },
  );
}

const atEachStep = (name: string, judge: (view: View, step: Step) => Verdict): Check => ({
  name,
  scenarios: ['chat', 'tool', 'reasoning', 'tool-reasoning'],
  inEachMode: true,
  run: (view, conversation) => worstOf(stepsOf(conversation), (step) => judge(view, step)),
});

/** Whether history stays put as a conversation grows. */
export const HISTORY_CHECKS: Check[] = [
  prefixAfterRole('tool', 'tool', 'two-calls', 'text-and-call'),
  prefixAfterRole('user', 'chat', 'system', 'tool'),
  prefixAfter('reasoning', ['reasoning', 'tool-reasoning'], followsReasoning),
  prefixAfterRole('system', 'late-system'),
  prefixAfterRole('assistant', 'injected-reply'),
  prefixWithImage,
  atEachStep('generation-prompt', judgePrefill),
  atEachStep('turn-join', judgeJoin),
];
