import { at, groupBy, memoised, sum } from '../../../support/lists';
import { count } from '../../../support/words';
import { markersIn, turnOf } from '../../../template/profile';
import { childrenOf } from '../../../trace/graph';
import { defineRule } from '../../rule';
import { NO_TEMPLATE, type RuleInput } from '../../rule-input';
import { hasPromptIds } from '../masks/sampled-span';
import { findStopFault } from '../prefix/eos-count';
import { type JoinFault, joinFaults } from './joins';

/** With no tokenizer: replies whose last id comes again, untrained, where the prompt has that id only singly. */
function repeatedEnds({ trace, replies }: RuleInput): JoinFault[] {
  return replies.flatMap(({ id, node }) => {
    const last = node.tokenIds.at(-1) ?? -1;
    const [child = -1] = childrenOf(trace, id);
    const next = trace.nodes[child];
    const prompt = at(trace.nodes, 0).tokenIds;
    const closesPrompt =
      prompt.includes(last) && !prompt.some((each, offset) => each === last && prompt[offset + 1] === last);
    if (last < 0 || !closesPrompt || next?.sampled || next?.tokenIds[0] !== last) return [];
    const message = `The turn seems to be closed twice: an extra end token #${last} follows the sampled one.`;
    return { node: child, offset: 0, kind: 'doubled' as const, message, reply: id, isFirstJoin: false };
  });
}

/** Whether the rollout's prompts hold the marker by which its profile's turns are told apart. */
const usesProfile = memoised((input: RuleInput): boolean => {
  const { profile, trace } = input;
  const user = profile && turnOf(profile, 'user');
  if (!user) return false;
  const [opener, closer] = [user.open, user.close].map((text) => markersIn(text, profile.markers)[0]);
  if (input.vocabulary && [opener, closer].some((each) => each && !input.spellings.has(each))) return false;
  return trace.nodes.some((node) =>
    input
      .controlsOf(node)
      .some((offset) => !node.mask?.[offset] && input.spellingAt(node, offset) === (opener ?? closer)),
  );
});

export const turnBoundaryMalformed = defineRule({
  id: 'turn-boundary-malformed',
  title: 'Turn joined with the wrong tokens',
  severity: 'warning',
  when:
    "Turns are not joined as the model's chat template joins them: a closer, separator, header or prefill is doubled, missing " +
    'or wrong, or a start token or system prompt comes again. It is an error when sampling began outside a reply. ' +
    'Which stop token closes a reply may vary, and text added inside a reply that has not stopped passes.',
  why: 'Later turns are sampled and trained in a format that the model will not see when it is served. Loops and garbled replies often follow.',
  fix: "Keep the sampled ids with their stop token, and add only what the template writes after that token, up to and including the next reply's header. Add a closer yourself only if the reply has none.",
  thresholds: {
    agreeing: {
      value: 2,
      about:
        'Without a tokenizer, how many replies must end in a doubled id before it is taken for an end token. Untuned.',
    },
  },
  spoils: true,
  lacks(input) {
    const { lacksIds, trace, profile } = input;
    if (lacksIds || !trace.nodes.some(hasPromptIds)) return lacksIds ?? 'prompt ids';
    if (!usesProfile(input)) {
      if (input.vocabulary) return NO_TEMPLATE;
      return repeatedEnds(input).length > 1 ? undefined : 'a tokenizer';
    }
    const doubtsTable =
      !profile?.derived && joinFaults(input).some(({ kind, isFirstJoin }) => kind === 'other' && isFirstJoin);
    return doubtsTable ? NO_TEMPLATE : undefined;
  },
  *check(input, { agreeing }) {
    const { trace, replies } = input;
    const all = usesProfile(input) ? joinFaults(input) : repeatedEnds(input);
    if (!usesProfile(input) && all.length < agreeing) return;
    const faults = all.filter(({ node, reply, kind }) => {
      const before = replies.find(({ id }) => id === reply);
      // A fault in the reply's own ending or mask is the cause, and has its own finding.
      const isExplained = before && (!input.isSound(before.id) || (kind === 'other' && findStopFault(input, before)));
      return input.isSound(node) && !isExplained;
    });
    for (const [kind, [first, ...others]] of groupBy(faults, (fault) => fault.kind)) {
      if (!first) continue;
      const follows = trace.nodes.map(() => false);
      for (const { node } of [first, ...others]) follows[node] = true;
      for (const [id, { parent }] of trace.nodes.entries()) follows[id] ||= parent !== null && at(follows, parent);
      if (kind === 'headless') for (const { node } of others) input.spoil(node);
      const more = others.length ? ` The rollout has ${count(others.length, 'more broken join')}.` : '';
      yield {
        node: first.node,
        offset: first.offset,
        message: first.message + more,
        tokens: sum(replies, ({ id }) => (follows[id] ? input.trained(id) : 0)),
        severity: kind === 'headless' ? 'error' : undefined,
      };
    }
  },
});
