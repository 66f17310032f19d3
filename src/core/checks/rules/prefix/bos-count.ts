import { sum } from '../../../support/lists';
import { graphOf } from '../../../trace/graph';
import { defineRule } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { hasPromptIds } from '../masks/sampled-span';

const openingNodes = ({ trace }: RuleInput) =>
  [...trace.nodes.entries()].filter(([id, node]) => graphOf(trace).starts[id] === 0 && hasPromptIds(node));

export const bosCount = defineRule({
  id: 'bos-count',
  title: 'Start token doubled or missing',
  severity: 'error',
  when:
    'After any left padding, a prompt opens with more than one start token. It is a warning when there is none and ' +
    "the model's chat template, or its family, starts with one.",
  why: 'Every token attends to the first ones, so the whole rollout is scored in a context that the model was not trained on.',
  fix: 'Encode text that a chat template rendered with `add_special_tokens=False`, and let the template add the token.',
  thresholds: {
    padding: {
      value: 4,
      about: 'This many start tokens or more are taken for padding. Each extra encoding adds only one. Untuned.',
    },
  },
  lacks: (input) => input.lacksFamily ?? (openingNodes(input).length ? undefined : 'prompt ids'),
  *check(input, { padding }) {
    const bos = input.profile?.bos;
    const required = bos && input.vocabulary && input.spellings.has(bos) ? bos : undefined;
    for (const [id, node] of openingNodes(input)) {
      let offset = 0;
      while (/^(pad|end|stop)$/.test(input.markerAt(node, offset) ?? '')) offset++;
      let end = offset;
      while (input.markerAt(node, end) === 'bos') end++;
      const found = end - offset;
      if (found === 1 || found >= padding || (!found && !required) || offset === node.tokenIds.length) continue;
      const opening = `${input.quote(node, offset, offset + 4)} (#${node.tokenIds.subarray(offset, offset + 4).join(' ')})`;
      yield {
        node: id,
        offset,
        end: Math.max(end, offset + 1),
        message: `The prompt opens with ${opening}: ${found ? `${found} start tokens` : `no ${required}`}, where one is expected.`,
        tokens: sum(input.replies, (reply) => input.trained(reply.id)),
        severity: found ? undefined : 'warning',
      };
      // Every root of a rollout is encoded by the same code.
      return;
    }
  },
});
