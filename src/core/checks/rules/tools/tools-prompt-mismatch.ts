import { asArray, dig } from '../../../support/json';
import { at, sum } from '../../../support/lists';
import { ellipsis } from '../../../support/words';
import { FAMILIES } from '../../../template/families';
import { childrenOf, graphOf, pathTo } from '../../../trace/graph';
import { isRawPrompt, messageText } from '../../../trace/message';
import { defineRule } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { hasPromptIds, type Reply } from '../masks/sampled-span';
import { textAlong } from '../prefix/fork-kinds';
import { offeredTools, toolsAt } from './offered';

/** Tool instructions come early, so a prompt with no tools is not decoded further. */
const SEARCHED = 2000;
const DEFINITION = /\bname["']?\s*[:>]\s*["'\w]+["'<]|declaration:|\btype \w+ = |^#+ \w+\n+Description/m;
const EMPTY_LIST = /^\s*(<\/|\[\s*\]|\[\/)/;
const ANY_HINT = [...new Set(FAMILIES.flatMap(({ toolHints = [] }) => toolHints))];

/** The first reply under each root, if its prompt can be read. */
const openingReplies = (input: RuleInput) =>
  childrenOf(input.trace, null)
    .flatMap((root) => input.replies.find(({ id }) => pathTo(input.trace, id)[0] === root) ?? [])
    .filter(({ id, node }) => {
      const first = pathTo(input.trace, id).find((each) => at(input.trace.nodes, each).tokenIds.length);
      const opening = at(input.trace.nodes, first ?? id);
      return hasPromptIds(node) && hasPromptIds(opening) && !opening.mask?.[0] && input.spellingAt(opening, 0);
    });

function promptOf(input: RuleInput, { id, node }: Reply, limit = Infinity): string {
  const end = at(graphOf(input.trace).starts, id) + Math.max(0, node.mask?.indexOf(1) ?? 0);
  return textAlong(input, id, 0, Math.min(end, limit));
}

function lostTools(input: RuleInput, reply: Reply): string | undefined {
  const tools = toolsAt(input, reply.id) ?? [];
  const choice = reply.call?.sampling?.tool_choice;
  if (!tools.length || (dig(choice, 'type') ?? choice) === 'none') return undefined;
  const prompt = promptOf(input, reply);
  if (tools.some(({ name }) => prompt.includes(name))) return undefined;
  const names = ellipsis(tools.map(({ name }) => name).join(', '), 120);
  return `The tools that were offered never reached the prompt, which names none of them (${names}).`;
}

function strayInstructions(input: RuleInput, reply: Reply): string | undefined {
  const prompt = promptOf(input, reply, SEARCHED);
  const request = reply.call?.exchange?.request;
  const messages = pathTo(input.trace, reply.id).map((id) => at(input.trace.nodes, id).message);
  const isFromTemplate = (hint: string) =>
    !messages.some((each) => !isRawPrompt(each) && messageText(each).includes(hint));
  const isChat = Boolean(request) && !asArray(request?.tools).length && !messages.some(isRawPrompt);
  const hint = [...(input.profile?.toolHints ?? []), ...ANY_HINT].find((each) => {
    if (!prompt.includes(each)) return false;
    // A trainer's row does not say which tools it had, so its prompt must show that there are none.
    const isEmpty = EMPTY_LIST.test(prompt.slice(prompt.lastIndexOf(each) + each.length));
    return (
      (isChat && isFromTemplate(each)) ||
      (!DEFINITION.test(prompt) &&
        (isEmpty || (isFromTemplate(each) && input.profile?.toolHints?.includes(each) && !/^[<[]/.test(each))))
    );
  });
  return (
    hint &&
    `No tools were offered, but the prompt has instructions for them: ${JSON.stringify(ellipsis(prompt.slice(prompt.indexOf(hint)), 100))}.`
  );
}

export const toolsPromptMismatch = defineRule({
  id: 'tools-prompt-mismatch',
  title: 'Prompt and tool list disagree',
  severity: 'warning',
  when: 'Tools were offered and the prompt names none of them, or no tools were offered and the prompt has the template\'s instructions for calling them. `tool_choice: "none"` passes, and so does a system message that describes tools itself.',
  why: 'The model is scored on calling tools that it cannot see, or is told to call tools that do not exist.',
  fix: 'Pass the tools to a template that renders them. Where there are none, leave the field out: some templates take an empty list for a yes.',
  lacks: (input) => input.lacksText ?? (openingReplies(input).length ? undefined : 'prompt ids'),
  *check(input) {
    const find = offeredTools(input).length ? lostTools : strayInstructions;
    for (const reply of openingReplies(input)) {
      const message = find(input, reply);
      if (!message) continue;
      const node = at(pathTo(input.trace, reply.id), 0);
      yield { node, message, tokens: sum(input.replies, ({ id }) => input.trained(id)) };
      return;
    }
  },
});
