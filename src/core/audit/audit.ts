import type { JsonObject } from '../support/json';
import type { TemplateFiles } from '../template/files';
import { TemplateError } from '../template/render';
import { Vocabulary } from '../tokenizer/vocabulary';
import type { Check } from './check';
import { CONTENT_CHECKS, SHAPE_CHECKS } from './content-checks';
import type { Encoder } from './encoder';
import { HISTORY_CHECKS } from './history-checks';
import { MARKER_CHECKS } from './marker-checks';
import { play } from './play';
import { type Audit, type CheckResult, fail, pass, skip, type Verdict } from './result';
import { type Conversation, hasReasoning, SCENARIOS, upTo } from './scenarios';
import { findSwitches, SETTING_CHECKS, templateArguments, thinkingSwitchOf } from './setting-checks';
import { Subject, THINKING_SWITCHES, View } from './subject';

export interface AuditInput {
  files: TemplateFiles;
  encoder?: Encoder;
  /** `chat_template_kwargs`. */
  kwargs?: JsonObject;
}

function judge(check: Check, view: View, conversation: Conversation): Verdict | undefined {
  try {
    return check.run(view, conversation);
  } catch (error) {
    if (!(error instanceof TemplateError) || error.kind === 'limit') throw error;
    if (error.kind === 'unsupported') return skip(`This renderer cannot follow the template here: ${error.message}`);
    const message = `The template raises: ${error.message}`;
    return check.ifRefused ? fail(message, check.ifRefused) : skip(message);
  }
}

/** Runs checks, and tries the template's own switches on each failure. */
class Session {
  readonly results: CheckResult[] = [];
  readonly switches: string[];
  private readonly thinkingSwitch?: string;
  private readonly played = new Map<string, [View, Conversation]>();
  /** The first is the one in which reasoning is sampled. */
  private readonly modes: [suffix: string, view: View][];

  constructor(private readonly view: View) {
    this.switches = findSwitches(view);
    const name = thinkingSwitchOf(view);
    this.thinkingSwitch = name;
    this.modes =
      name && view.kwargs[name] === undefined
        ? [
            ['/thinking-on', view.with({ [name]: true })],
            ['/thinking-off', view.with({ [name]: false })],
          ]
        : [['', view]];
  }

  runScripted(check: Check): void {
    if (!check.scenarios) this.run(check, 'template', this.view, SCENARIOS.chat);
    for (const name of check.scenarios ?? []) {
      const conversation = SCENARIOS[name];
      const reasons = hasReasoning(conversation);
      for (const [suffix, view] of check.inEachMode && !reasons ? this.modes : this.modes.slice(0, 1)) {
        const isOff = view.kwargs[this.thinkingSwitch ?? ''] === false;
        const scenario = name + suffix;
        if (!reasons || (view.subject.dialect.reasoning && !isOff)) this.run(check, scenario, view, conversation);
        else {
          const why = isOff ? 'Thinking is off.' : 'The template has no place for reasoning.';
          this.results.push({ check: check.name, scenario, ...skip(why) });
        }
      }
    }
  }

  run(check: Check, scenario: string, view: View, conversation: Conversation): void {
    if (check.scenarios) this.played.set(scenario, [view, conversation]);
    const verdict = judge(check, view, conversation);
    if (!verdict) return;
    // Turning thinking off is another run, not a cure.
    const cures = this.switches
      .filter((name) => verdict.result === 'fail' && !THINKING_SWITCHES.includes(name))
      .flatMap((name) => [{ [name]: true }, { [name]: false }]);
    const cure = cures.find((each) => judge(check, view.with(each), conversation)?.result === 'pass');
    this.results.push({ check: check.name, scenario, ...verdict, ...(cure && { cure }) });
  }

  finish(): Audit {
    const { profile, encoder } = this.view.subject;
    const traces = [...this.played].flatMap(([scenario, [view, conversation]]) => {
      const trace = play(view, conversation, scenario);
      return trace ? [[scenario, trace] as const] : [];
    });
    const { results, switches } = this;
    return {
      results,
      traces: Object.fromEntries(traces),
      profile,
      switches,
      onIds: encoder.isReal,
      vocabulary: encoder.vocabulary.table,
    };
  }
}

/** A template that cannot be run gives one failure, of `renders`, and no other verdict. */
function withSession({ files, encoder, kwargs = {} }: AuditInput, work: (session: Session, view: View) => void): Audit {
  const renders = (verdict: Verdict) => ({ check: 'renders', scenario: 'template', ...verdict });
  try {
    const view = new View(new Subject(files, encoder), kwargs);
    view.prompt(upTo(SCENARIOS.chat, 1));
    const session = new Session(view);
    session.results.push(renders(pass('The template renders a question.')));
    work(session, view);
    return session.finish();
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    const verdict = fail(
      `The template cannot be run: ${error.kind === 'raised' ? 'it raises on a single question: ' : ''}${error.message}`,
      {
        cost: 'Nothing else was checked.',
        fix:
          error.kind === 'unsupported'
            ? 'Correct the template. If Python renders it, it uses Jinja that this renderer lacks.'
            : 'Correct the template, or the arguments that it is given.',
      },
    );
    const vocabulary = Vocabulary.fromEntries([]).table;
    return { results: [renders(verdict)], traces: {}, switches: [], onIds: Boolean(encoder), vocabulary };
  }
}

/** Runs the scripted conversations through a template. */
export const auditTemplate = (input: AuditInput): Audit =>
  withSession(input, (session) => {
    const given = templateArguments(input.kwargs ?? {});
    for (const check of [
      ...CONTENT_CHECKS,
      ...SHAPE_CHECKS,
      ...HISTORY_CHECKS,
      ...MARKER_CHECKS,
      given,
      ...SETTING_CHECKS,
    ])
      session.runScripted(check);
  });

/** The checks of content and history, on one conversation. Its scenario is named `conversation`. */
export const auditConversation = (input: AuditInput, conversation: Conversation): Audit =>
  withSession(input, (session, view) => {
    for (const check of [...CONTENT_CHECKS, ...HISTORY_CHECKS])
      if (check.name !== 'prefix-with-image') session.run(check, 'conversation', view, conversation);
  });
