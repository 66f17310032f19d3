import { fromUtf8, sameItems } from '../support/bytes';
import { asObject, type JsonObject } from '../support/json';
import { count, integer } from '../support/words';
import { TemplateError } from '../template/render';
import type { Vocabulary } from '../tokenizer/vocabulary';
import { isRawPrompt } from '../trace/message';
import { UNKNOWN_ID } from '../trace/node';
import { replyStart } from '../trace/reply';
import { Sequence } from '../trace/sequence';
import { callOf, type Trace } from '../trace/trace';
import type { AuditInput } from './audit';
import { conversationOf } from './conversation';
import { differenceOf } from './encoder';
import { type CheckResult, fail, pass, skip, type Verdict } from './result';
import { findSwitches } from './setting-checks';
import { Subject, unlessRefused, View } from './subject';

const BY_THE_RUN = {
  cost: 'The model is trained on prompts that a server with this template would not give it.',
  fix: 'If the run keeps sampled ids on purpose, serve with a template that keeps its prefix. Otherwise give the sampler this template and these arguments.',
};

/** Compares the prompt ids of rollouts with what a template gives for their messages. */
export class RolloutComparer {
  private readonly view: View;
  private readonly switches: JsonObject[];

  /** Throws a `TemplateError` if the template cannot be run. */
  constructor({ files, encoder, kwargs = {} }: AuditInput) {
    this.view = new View(new Subject(files, encoder), kwargs);
    this.switches = findSwitches(this.view).flatMap((name) => [{ [name]: true }, { [name]: false }]);
  }

  /**
   * One failure for the first prompt that differs on each branch, or else one pass or skip. Without the template's
   * tokenizer, the ids are read through `vocabulary` and compared as text.
   */
  compare(trace: Trace, vocabulary?: Vocabulary): CheckResult[] {
    const verdicts = new Map<number, Verdict>();
    trace.nodes.forEach(({ sampled }, node) => {
      if (!sampled) return;
      const sequence = new Sequence(trace, node);
      if (sequence.spans.some(({ nodeId }) => verdicts.get(nodeId)?.result === 'fail')) return;
      verdicts.set(node, this.comparePrompt(sequence, vocabulary));
    });
    const of = (result: Verdict['result']) => [...verdicts.values()].filter((each) => each.result === result);
    const [failed, passed, skipped] = [of('fail'), of('pass').length, of('skipped')];
    const unit = this.view.subject.encoder.isReal ? 'ids' : 'text';
    const same = `The template gives the recorded ${unit} of ${count(passed, 'prompt')}.`;
    const rest =
      skipped[0] &&
      skip(`${count(skipped.length, 'prompt')} not compared. ${skipped[0].message}${passed ? ` ${same}` : ''}`);
    const summary = rest ?? (passed ? pass(same) : skip('The rollout has no sampled reply.'));
    return (failed.length ? failed : [summary]).map((each) => ({ check: 'run-ids', scenario: trace.id, ...each }));
  }

  private comparePrompt(sequence: Sequence, vocabulary: Vocabulary | undefined): Verdict {
    const { subject } = this.view;
    const { trace, lastNode, spans } = sequence;
    const reply = spans.at(-1);
    const recorded = [...sequence.tokenIds(0, reply ? reply.start + replyStart(reply.node) : 0)];
    if (
      !recorded.length ||
      recorded.includes(UNKNOWN_ID) ||
      spans.some(({ node }) => node.provenance?.promptIds === 'unknown')
    )
      return skip('Its prompt ids were not recorded.');
    if (!reply?.node.mask?.includes(1)) return skip('No mask shows where its reply starts.');
    const { messages, tools } = conversationOf(trace, lastNode);
    if (messages.length < 2 || messages.some(isRawPrompt)) return skip('Its prompt was recorded without messages.');
    const reader = subject.encoder.isReal ? undefined : vocabulary;
    if (!subject.encoder.isReal && !reader) return skip('This needs the tokenizer.');

    const call = callOf(trace, lastNode);
    const view = new View(subject, { ...asObject(call?.sampling?.chat_template_kwargs), ...this.view.kwargs });
    const now = call?.start ? new Date(call.start * 1000) : subject.now;
    const idsOf = (each: View) =>
      subject.encode(subject.template.render({ ...each.input({ messages: messages.slice(0, -1), tools }, true), now }));
    const own = reader ? subject.encode(fromUtf8(reader.decode(recorded))) : recorded;
    let expected: number[];
    try {
      expected = idsOf(view);
    } catch (error) {
      if (!(error instanceof TemplateError) || error.kind === 'limit') throw error;
      if (error.kind === 'unsupported') return skip(`This renderer cannot follow the template: ${error.message}`);
      return fail(`The template raises on the prompt of node ${lastNode}: ${error.message}`, BY_THE_RUN);
    }
    if (sameItems(own, expected)) return pass('');

    const difference = differenceOf(subject.encoder, ['the run', own], ['the template', expected]);
    let { position } = difference;
    if (reader) {
      let bytes = subject.encoder.vocabulary.decode(own.slice(0, position)).length;
      position = [...recorded, -1].findIndex((id) => {
        bytes -= reader.decode([id]).length;
        return bytes < 0;
      });
    }
    const address = sequence.addressAt(position);
    const how =
      subject.spell(own) === subject.spell(expected)
        ? 'has the same text in other tokens'
        : 'differs from the template';
    return fail(
      `The prompt of node ${lastNode} ${how} at token ${integer(position)} (node ${address.node}, offset ${address.offset}).`,
      {
        difference: { ...difference, position },
        address,
        cure: this.switches.find((each) => sameItems(own, unlessRefused(() => idsOf(view.with(each))) ?? [])),
        ...BY_THE_RUN,
      },
    );
  }
}
