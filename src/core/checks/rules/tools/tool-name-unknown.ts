import { ellipsis } from '../../../support/words';
import { markersIn } from '../../../template/profile';
import { defineRule } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { asOne } from '../output/replies';
import { lacksTools, offeredTools, parsedCalls, toolsAt } from './offered';

const controlIn = (input: RuleInput, name: string) => markersIn(name, input.profile?.markers)[0];
const holdsControl = (input: RuleInput) => parsedCalls(input).some(({ toolCall }) => controlIn(input, toolCall.name));

export const toolNameUnknown = defineRule({
  id: 'tool-name-unknown',
  title: 'Called tool was not offered',
  severity: 'warning',
  when: "A reply calls a name that is not among the tools offered. It is an error when the name holds a control token, which is the server's parser at fault and not the model.",
  why: 'The call fails, and the rollout is punished for it. If the parser mangled the name, the model is punished for a correct call.',
  fix: "For a control token, use this model's own tool parser, in a version that knows its call header. Otherwise check that the prompt and the tool list use the same names.",
  lacks: (input) => (holdsControl(input) ? undefined : lacksTools(input)),
  check(input) {
    const names = [...new Set(offeredTools(input).map(({ name }) => name))];
    const found = parsedCalls(input).flatMap(({ id, toolCall: { name, namespace, type = 'function' } }) => {
      const control = controlIn(input, name);
      // A provider's own tools, and those in a namespace, are not listed by the name that they are called with.
      if (names.includes(name) || (!control && (!toolsAt(input, id)?.length || namespace || type !== 'function')))
        return [];
      const faults = [
        control && `holds the control token ${control}`,
        names.length && `is not among the tools offered (${ellipsis(names.join(', '), 120)})`,
      ];
      return {
        node: id,
        message: `The called name ${JSON.stringify(ellipsis(name, 80))} ${faults.filter(Boolean).join(', and ')}.`,
        tokens: input.trained(id),
        severity: control ? ('error' as const) : undefined,
      };
    });
    return [found.filter(({ severity }) => severity), found.filter(({ severity }) => !severity)].flatMap(asOne);
  },
});
