import { commonPrefixLength } from '../support/bytes';
import type { JsonObject } from '../support/json';
import { errorText } from '../support/words';
import { escapeRegExp } from '../template/profile';
import { type Check, textDifference } from './check';
import { fail, pass, quoted, skip } from './result';
import { SCENARIOS, upTo } from './scenarios';
import { THINKING_SWITCHES, unlessRefused, type View } from './subject';

const ASKED = upTo(SCENARIOS.chat, 1);
const MOST_SWITCHES = 24;

/** All that a switch could change, as one text. */
const fingerprint = (view: View) =>
  [ASKED, upTo(SCENARIOS.reasoning, 3), upTo(SCENARIOS['tool-reasoning'], 7), upTo(SCENARIOS.tool, 5)]
    .map((each) => unlessRefused(() => view.prompt(each)))
    .join();

/** The variables that the template reads and nobody sets, where true and false give different renders. */
export function findSwitches(view: View): string[] {
  fingerprint(view);
  const names = [...new Set([...THINKING_SWITCHES, ...Object.keys(view.kwargs), ...view.subject.template.unsetNames])];
  const takes = (each: View) => unlessRefused(() => each.prompt(ASKED)) !== undefined;
  return names.slice(0, MOST_SWITCHES).filter((name) => {
    const [on, off] = [view.with({ [name]: true }), view.with({ [name]: false })];
    const [whenOn, whenOff] = [fingerprint(on), fingerprint(off)];
    // A variable that is printed, such as a date, is a text and not a switch.
    return (
      takes(on) && takes(off) && whenOn !== whenOff && whenOn.replace(/true/gi, '') !== whenOff.replace(/false/gi, '')
    );
  });
}

export const thinkingSwitchOf = (view: View) =>
  THINKING_SWITCHES.find(
    (name) => fingerprint(view.with({ [name]: true })) !== fingerprint(view.with({ [name]: false })),
  );

const thinkingSwitch: Check = {
  name: 'thinking-switch',
  run(view) {
    const efforts = ['low', 'high'].map((effort) =>
      unlessRefused(() => view.with({ reasoning_effort: effort }).prompt(ASKED)),
    );
    const effort = efforts[0] === efforts[1] ? '' : ' `reasoning_effort` changes the prompt.';
    const name = thinkingSwitchOf(view);
    if (!name)
      return (effort ? pass : skip)(
        `The template has no thinking switch, so \`enable_thinking\` does nothing.${effort}`,
      );
    const [on = '', off = '', unset] = [true, false, undefined].map((value) =>
      view.with({ [name]: value }).prompt(ASKED),
    );
    if (on === off) return pass(`\`${name}\` changes how history is written, but not a first prompt.${effort}`);
    const start = commonPrefixLength(view.subject.encode(on), view.subject.encode(off));
    const [whenOn, whenOff] = [on, off].map((text) =>
      quoted(view.subject.spell(view.subject.encode(text).slice(start, start + 8))).replace(/^""$/, 'nothing'),
    );
    const [open] = view.subject.profile?.reasoning ?? [];
    if (open && off.trimEnd().endsWith(open) && !on.trimEnd().endsWith(open))
      return fail(`\`${name}\` is the wrong way round: false opens the reasoning, and true does not.`, {
        difference: textDifference(view, ['true', on], ['false', off]),
        cost: 'Rollouts reason when they are meant not to, and the reverse.',
        fix: `Swap the branches on \`${name}\`.`,
      });
    const usual = unset === on ? 'on' : unset === off ? 'off' : 'neither';
    return pass(
      `\`${name}\` is ${usual} by default. Where the prompts part, on has ${whenOn} and off has ${whenOff}.${effort}`,
    );
  },
};

/** `given` are the user's arguments, without those that the audit adds. */
export const templateArguments = (given: JsonObject): Check => ({
  name: 'template-arguments',
  run(view) {
    const names = Object.keys(given);
    if (!names.length) return skip('No template arguments were given.');
    const cost = 'The setting is ignored without an error, so the run trains on other prompts than its config says.';
    if (new Set(THINKING_SWITCHES.flatMap((name) => given[name] ?? [])).size > 1)
      return fail('`enable_thinking` and `thinking` contradict each other.', { cost, fix: 'Send only one of them.' });
    const bare = view.with(Object.fromEntries(names.map((name) => [name, undefined])));
    const { source, toolSource = '' } = view.subject.files;
    const switches = findSwitches(bare);
    const isRead = (name: string) =>
      THINKING_SWITCHES.includes(name)
        ? switches.includes(name)
        : new RegExp(`(?<![\\w.'"])${escapeRegExp(name)}\\b`).test(source + toolSource);
    const unknown = names.filter((name) => !isRead(name));
    if (!unknown.length) return pass(`The template reads ${names.join(', ')}.`);
    return fail(`The template never reads ${unknown.join(', ')}.`, {
      cost,
      fix: switches.length ? `Its switches are ${switches.join(', ')}.` : 'It has no switches.',
    });
  },
});

const sameEveryDay: Check = {
  name: 'date-independent',
  scenarios: ['chat', 'tool'],
  run(view, conversation) {
    const input = view.input(upTo(conversation, 1), true);
    const today = view.subject.template.render(input);
    const later = view.subject.template.render({ ...input, now: new Date(view.subject.now.getTime() + 400.3 * 864e5) });
    if (today === later) return pass('The prompt does not depend on the date.');
    return fail("The prompt holds today's date.", {
      difference: textDifference(view, ['today', today], ['another day', later]),
      cost: 'A rollout that crosses midnight forks at its first turn, and a render made later differs from what was sampled.',
      fix: 'Replace `strftime_now` with a fixed date, or pass one if the template has a variable for it.',
    });
  },
};

const portable: Check = {
  name: 'portable-syntax',
  scenarios: ['system', 'reasoning', 'tool'],
  run(view, conversation) {
    const input = view.input(upTo(conversation, -1), true);
    const python = view.subject.template.render(input);
    const advice = {
      cost: 'A client that renders in JavaScript, such as transformers.js, samples from other prompts than Python trains on.',
      fix: 'Write values through `tojson`, and test for none or undefined before using a value; or render only in Python.',
    };
    let javascript: string;
    try {
      javascript = view.subject.template.renderAsJavaScript(input);
    } catch (error) {
      return fail(`JavaScript's Jinja raises where Python's does not: ${errorText(error)}.`, advice);
    }
    if (python === javascript) return pass("JavaScript's Jinja and Python's give the same text.");
    return fail("JavaScript's Jinja and Python's give different text.", {
      difference: textDifference(view, ['Python', python], ['JavaScript', javascript]),
      ...advice,
    });
  },
};

/** What else than the conversation decides the prompt. */
export const SETTING_CHECKS: Check[] = [thinkingSwitch, sameEveryDay, portable];
