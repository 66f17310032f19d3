import { type Schema, Validator } from '@cfworker/json-schema';
import { isObject, tryParseJson } from '../../../support/json';
import { memoised } from '../../../support/lists';
import { ellipsis } from '../../../support/words';
import type { Tool } from '../../../trace/message';
import { defineRule } from '../../rule';
import { asOne } from '../output/replies';
import { lacksTools, offeredTools, parsedCalls } from './offered';

const JSON_TYPE = /^(object|array|string|number|integer|boolean|null)$/;

/**
 * Tool lists are loose JSON Schema: they have Python's type names and OpenAPI's `nullable`. `format` only annotates,
 * and a `pattern` from a file could run for ever.
 */
function loosened(_key: string, value: unknown): unknown {
  if (!isObject(value)) return value;
  const isUnchecked = ([key, own]: [string, unknown]) =>
    typeof own === 'string' &&
    (key === 'format' || key === 'pattern' || (key === 'type' && (value.nullable || !JSON_TYPE.test(own))));
  return Object.fromEntries(Object.entries(value).filter((entry) => !isUnchecked(entry)));
}

const validatorOf = memoised(
  ({ parameters }: Tool) => new Validator(JSON.parse(JSON.stringify(parameters), loosened) as Schema, '2020-12'),
);

function breach(tool: Tool, given: unknown): string | undefined {
  const { errors } = validatorOf(tool).validate(given);
  // Errors run from the outside in, so the last names the value itself, unless it only says that nothing may be there.
  const error = errors.findLast(({ keyword }) => keyword !== 'false');
  return (
    error &&
    `break its schema${error.instanceLocation === '#' ? '' : ` at ${error.instanceLocation.slice(2)}`}: ${error.error}`
  );
}

export const toolArgumentsInvalid = defineRule({
  id: 'tool-arguments-invalid',
  title: "Arguments break the tool's schema",
  severity: 'warning',
  when: "A call's arguments are not JSON, or do not fit the tool's `parameters`. Cut replies pass, and `format` and `pattern` are not checked.",
  why: 'The call fails or does something else. Where calls are written as tags, the parser decides the types, so a correct call can be punished.',
  fix: 'Compare the arguments with the sampled tokens. If the tokens are right, give the tool parser the schema, or use the parser for this model.',
  lacks: lacksTools,
  check(input) {
    const tools = offeredTools(input).filter(({ parameters }) => isObject(parameters));
    return asOne(
      parsedCalls(input).flatMap(({ id, toolCall: { name, arguments: written, type = 'function' } }) => {
        const versions = tools.filter((tool) => tool.name === name);
        const isReported = input.trace.calls.some(
          ({ node, exchange }) => node === id && exchange?.faults.some(({ rule }) => rule === 'stream-tool-delta'),
        );
        if (type !== 'function' || isReported) return [];
        const given = tryParseJson(written.trim() || '{}');
        const faults = versions.map((tool) => (given === undefined ? 'are not JSON.' : breach(tool, given)));
        if (!faults.length || !faults.every(Boolean)) return [];
        const message = `The arguments of ${name} ${faults[0]} They are ${ellipsis(written, 120)}`;
        return { node: id, message, tokens: input.trained(id) };
      }),
    );
  },
});
