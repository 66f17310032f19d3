import { at } from '../support/lists';
import { type Message, messageText } from '../trace/message';
import { type Check, occurrences, textDifference } from './check';
import { argumentTexts, textsOf } from './play';
import { fail, pass, quoted, skip, type Verdict } from './result';
import {
  CALL,
  type Conversation,
  calling,
  callTo,
  RESULT,
  type ScenarioName,
  upTo,
  WEATHER,
  withTools,
} from './scenarios';
import { type Dialect, unlessRefused, type View } from './subject';

/** The prompt for the conversation's last reply, which has all the rest as history. */
const asked = (conversation: Conversation) =>
  conversation.messages.at(-1)?.role === 'assistant' ? upTo(conversation, -1) : conversation;

const STOPS_ROLLOUT =
  'A rollout that reaches such a turn ends in an error, so those episodes are missing from training.';

interface Kept {
  what: string;
  scenarios: ScenarioName[];
  /** The texts of a message that the render must hold. */
  texts(message: Message): string[];
  cost: string;
  fix: string;
}

const keeps = (name: string, { what, scenarios, texts, cost, fix }: Kept): Check => ({
  name: `keeps-${name}`,
  scenarios,
  ifRefused: { cost: STOPS_ROLLOUT, fix },
  run(view, whole) {
    const conversation = asked(whole);
    const { messages } = conversation;
    const wanted = messages.flatMap((message, place) => texts(message).map((text) => ({ text, place })));
    if (!wanted.length) return undefined;
    const render = view.prompt(conversation);
    // A call's name and keys are in the tool's definition too, so they are looked for after the message before.
    const after = (place: number) => {
      const anchor = messages[place]?.toolCalls && textsOf(at(messages, 0))[0];
      return anchor ? render.slice(Math.max(0, render.indexOf(anchor))) : render;
    };
    const lost = wanted.find(({ text, place }) => !after(place).includes(text));
    if (!lost) return pass(`The prompt holds ${what}.`);
    const sofar = unlessRefused(() => view.history(upTo(conversation, lost.place + 1)));
    const earlier: [string, string] = sofar?.includes(lost.text)
      ? ['while it is last', sofar]
      : ['before that message', unlessRefused(() => view.history(upTo(conversation, lost.place))) ?? ''];
    return fail(
      `The prompt does not hold ${what}: ${quoted(lost.text.slice(0, 60))} of message ${lost.place + 1} is missing.`,
      {
        difference: textDifference(view, earlier, ['the later prompt', render]),
        cost,
        fix,
      },
    );
  },
});

const textOfRole = (role: string) => (message: Message) => (message.role === role ? textsOf(message) : []);
const callTexts = (message: Message) => [
  ...argumentTexts(message),
  ...(message.toolCalls?.map(({ name }) => name) ?? []),
];
const CALL_COST =
  'The model reads results of calls that it cannot see, and a render for training has no call to learn from.';

const keepsTools: Check = {
  name: 'keeps-tools',
  scenarios: ['tool'],
  ifRefused: { cost: STOPS_ROLLOUT, fix: 'Write each entry of `tools` into the system turn.' },
  run(view, conversation) {
    if (!conversation.tools.length) return undefined;
    const first = upTo(
      conversation,
      Math.max(
        1,
        conversation.messages.findIndex(({ role }) => role === 'assistant'),
      ),
    );
    const [offered, bare] = [view.prompt(first), view.prompt({ ...first, tools: [] })];
    const lost = conversation.tools.find(({ name }) => occurrences(offered, name) <= occurrences(bare, name));
    if (!lost) return pass('The prompt holds the tool definitions.');
    return fail(`The prompt does not hold the tool definitions: ${quoted(lost.name)} is missing.`, {
      difference: bare === offered ? undefined : textDifference(view, ['without tools', bare], ['with tools', offered]),
      cost: 'The model is never told which tools it has, so it is scored on guessing their names.',
      fix: 'Write each entry of `tools` into the system turn.',
    });
  },
};

const roleOrders: Check = {
  name: 'role-order',
  scenarios: ['chat', 'system', 'two-questions', 'late-system', 'injected-reply', 'user-after-tool'],
  ifRefused: {
    cost: STOPS_ROLLOUT,
    fix: 'Write each message whatever came before it, or keep this order out of the environment.',
  },
  run(view, conversation) {
    const render = view.prompt(asked(conversation));
    const spoken = asked(conversation).messages.filter(
      ({ role, toolCalls }) => /^(user|assistant)$/.test(role) && !toolCalls,
    );
    const lost = spoken.flatMap(textsOf).find((text) => !render.includes(text));
    if (!lost) return pass('The template takes the roles in this order.');
    return fail(`The prompt loses a turn: ${quoted(lost.slice(0, 60))} is not in it.`, {
      cost: 'The model is scored on a conversation that it saw only part of.',
      fix: 'Write the content of every user and assistant message.',
    });
  },
};

const called = withTools(WEATHER, calling(CALL), RESULT);
const writesCalls = (view: View) =>
  argumentTexts(calling(CALL)).every((text) => unlessRefused(() => view.prompt(called))?.includes(text));
const NO_CALLS = skip('The template writes no calls.');

/** Another shape of the same call should give the same prompt. */
const sameWith = (
  name: string,
  shape: Partial<Dialect>,
  what: string,
  advice: Pick<Verdict, 'cost' | 'fix'>,
): Check => ({
  name,
  scenarios: ['tool'],
  ifRefused: { ...advice, cost: STOPS_ROLLOUT },
  run(view) {
    if (!writesCalls(view)) return NO_CALLS;
    // Spaced as Python's `json.dumps` does, so that a template which copies the string agrees with one which writes it.
    const spaced = withTools(WEATHER, calling({ ...CALL, arguments: CALL.arguments.replace(':', ': ') }), RESULT);
    const [usual, other] = [view.prompt(spaced), view.prompt(spaced, shape)];
    if (usual === other) return pass(`The template takes ${what}.`);
    const isLost = argumentTexts(calling(CALL)).some((text) => !other.includes(text));
    const more = (part: string) => occurrences(other, part) > occurrences(usual, part);
    const harm = isLost
      ? 'drops the arguments'
      : more('\\"')
        ? 'quotes them twice'
        : more('None')
          ? 'prints "None"'
          : 'writes the call differently';
    return fail(`Given ${what}, the template ${harm}.`, {
      difference: textDifference(view, ['usually', usual], [`with ${what}`, other]),
      ...advice,
    });
  },
});
const MISWRITTEN =
  'History shows calls in a form that the model never sampled: the rollout forks, and the model learns to copy it.';

const NULL_ADVICE = {
  cost: MISWRITTEN,
  fix: "The OpenAI API sends null. Write `message.content or ''`, or replace null with an empty string before rendering.",
};
const dropsNull = sameWith('null-content', { nullContent: true }, 'null content beside a call', NULL_ADVICE);
const seesNull = sameWith(
  'null-content',
  { nullContent: true, asGiven: true },
  'null content beside a call (which transformers 5.27 would drop first)',
  NULL_ADVICE,
);
const nullContent: Check = {
  ...dropsNull,
  run(view, conversation) {
    const dropped = dropsNull.run(view, conversation);
    return dropped?.result === 'pass' ? seesNull.run(view, conversation) : dropped;
  },
};

const argumentTypes: Check = {
  name: 'argument-types',
  scenarios: ['tool'],
  run(view) {
    if (!writesCalls(view)) return NO_CALLS;
    const render = view.prompt(
      withTools(WEATHER, calling(callTo(CALL.name, { town: 'Tromso', hourly: false })), RESULT),
    );
    const call = render.slice(render.indexOf(messageText(WEATHER)));
    // After "=", the whole call is Python.
    if (/false|=False/.test(call) && call.includes('hourly'))
      return pass('Keys and values of arguments keep their spelling.');
    const advice = {
      cost: MISWRITTEN,
      fix: 'Write each key, and pass each value that is not a string through `tojson`.',
    };
    if (!call.includes('False') || !call.includes('hourly'))
      return fail('The argument "hourly": false is lost.', advice);
    const sampled = render.slice(0, -call.length) + call.replace('False', 'false');
    return fail('The argument value false is written as Python\'s "False".', {
      difference: textDifference(view, ['as JSON', sampled], ['as written', render]),
      ...advice,
    });
  },
};

const contentParts: Check = {
  name: 'content-parts',
  scenarios: ['chat'],
  run(view, conversation) {
    const [text, parts] = (['string', 'parts'] as const).map((content) =>
      unlessRefused(() => view.prompt(asked(conversation), { content })),
    );
    if (text === undefined && parts === undefined) return skip('The template refuses this conversation.');
    if (text === parts) return pass('Content may be a string or a list of parts.');
    if (view.subject.dialect.content === 'parts')
      return pass('Content must be a list of parts, so the audit gives it one.');
    const otherwise =
      parts === undefined ? 'raises' : parts.includes("'type'") ? 'is printed as Python' : 'is written differently';
    return pass(`Content must be a string: a list of parts ${otherwise}, so join the parts first.`);
  },
};

const reasoningInPrompt = keeps('reasoning', {
  what: 'earlier reasoning',
  scenarios: ['reasoning', 'tool-reasoning'],
  texts: ({ reasoning }) => (reasoning ? [reasoning.trim()] : []),
  cost: 'Later turns are sampled without it, so a conversation cannot be trained as one sequence.',
  fix: 'Write the reasoning of every reply, or train each turn as a sample of its own.',
});

const keepsReasoning: Check = {
  ...reasoningInPrompt,
  run(view, conversation) {
    const verdict = reasoningInPrompt.run(view, conversation);
    if (verdict?.result !== 'pass' || view.subject.dialect.reasoning !== 'inline') return verdict;
    const [inline, apart] = [undefined, { reasoning: 'reasoning_content' } as const].map((shape) =>
      view.prompt(asked(conversation), shape),
    );
    return fail(
      "Earlier reasoning is kept only inside a reply's text: the template reads no field such as `reasoning_content`.",
      {
        difference: textDifference(view, ['in the text', inline ?? ''], ['in its field', apart ?? '']),
        cost: 'A server with a reasoning parser moves it to that field, so it is dropped and the rollout forks at every turn.',
        fix: 'Write `reasoning_content` between the reasoning markers, or serve without a reasoning parser.',
      },
    );
  },
};

/** What the template accepts, and whether all of it reaches the prompt. */
export const CONTENT_CHECKS: Check[] = [
  roleOrders,
  {
    ...keeps('system', {
      what: 'the system text',
      scenarios: ['system', 'late-system'],
      texts: textOfRole('system'),
      cost: 'The model is scored on instructions that it never saw.',
      fix: 'Write every system message, or put its text in a user turn.',
    }),
    ifRefused: undefined,
  },
  keepsTools,
  keeps('tool-calls', {
    what: "each call's name and arguments",
    scenarios: ['tool'],
    texts: callTexts,
    cost: CALL_COST,
    fix: "Loop over the message's `tool_calls`, and write each name and its arguments.",
  }),
  keeps('parallel-calls', {
    what: 'every call of a reply that makes several',
    scenarios: ['two-calls'],
    texts: (message) => ((message.toolCalls?.length ?? 0) > 1 ? callTexts(message) : []),
    cost: CALL_COST,
    fix: "Loop over all of the message's `tool_calls`, or let the model make one call at a time.",
  }),
  keeps('text-beside-call', {
    what: 'both the text and the call of one reply',
    scenarios: ['text-and-call'],
    texts: (message) => (message.toolCalls && messageText(message) ? textsOf(message) : []),
    cost: 'Part of what the model sampled is gone from its history, so the rollout forks there.',
    fix: "Write the message's `content` and then its `tool_calls`.",
  }),
  keeps('tool-results', {
    what: 'each tool result',
    scenarios: ['tool'],
    texts: textOfRole('tool'),
    cost: 'The model answers without seeing what its tools returned, and is rewarded for making it up.',
    fix: 'Write messages whose role is `tool`.',
  }),
  keepsReasoning,
];

/** These bring a conversation of their own. */
export const SHAPE_CHECKS: Check[] = [
  sameWith('string-arguments', { arguments: 'string' }, 'arguments as a JSON string', {
    cost: MISWRITTEN,
    fix: 'The OpenAI API sends a string. Parse it before rendering, or test `arguments is string` in the template.',
  }),
  sameWith('object-arguments', { arguments: 'object' }, 'arguments as an object', {
    cost: MISWRITTEN,
    fix: 'Pass arguments that are not a string through `tojson`.',
  }),
  argumentTypes,
  nullContent,
  contentParts,
];
