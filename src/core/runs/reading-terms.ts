import type { RE2JS } from 're2js';
import { memoised } from '../support/lists';
import { errorText } from '../support/words';
import { foldCase, sampledTexts, toolsCalled } from '../text/sampled-text';
import { anyOf, type RowTest } from './filter';
import { refuse, type Term, type Value } from './filter-syntax';
import type { OpenedTrace } from './open-trace';
import type { Question } from './readings';

let Pattern: typeof RE2JS | undefined;

/** A filter with a pattern can be compiled once this has settled. RE2 takes linear time, whatever the pattern. */
export async function loadPatterns(filters: string[]): Promise<void> {
  if (filters.some((filter) => filter.includes('~'))) Pattern ??= (await import('re2js')).RE2JS;
}

const textsOf = memoised(({ trace, vocabulary }: OpenedTrace) => sampledTexts(trace, vocabulary));

/** `isWhole` is false where a reply that nothing decodes may hold more calls. */
export const TOOLS: Question<{ names: string[]; isWhole: boolean }> = {
  key: 'tools',
  answer: (opened) => ({
    names: [...new Set(toolsCalled(opened.trace, opened.vocabulary, textsOf(opened)))].sort(),
    isWhole: textsOf(opened).every(({ text }) => text !== undefined),
  }),
};

function patternTest(term: Term, { text, flags }: Value): (said: string) => boolean {
  if (!Pattern) throw new Error('A pattern was compiled before loadPatterns.');
  try {
    const pattern = Pattern.compile(flags ? `(?${flags})${text}` : text);
    return (said) => pattern.test(said);
  } catch (error) {
    const cause = errorText(error).replace('error parsing regexp: ', '');
    return refuse(term.text, `is not an RE2 pattern, which has no lookaround or backreference: ${cause}`);
  }
}

const isNone = ({ text, isQuoted }: Value) => text === 'none' && !isQuoted;

function textQuestion(term: Term, value: Value): Question<boolean> {
  const folded = foldCase(value.text);
  const fits =
    term.operator === '~'
      ? patternTest(term, value)
      : (said: string) => (term.operator === ':' ? foldCase(said).includes(folded) : said === value.text);
  const holds = (opened: OpenedTrace, test: typeof fits) =>
    anyOf(textsOf(opened), ({ text }) => (text === undefined ? undefined : test(text)));
  if (!isNone(value)) return { key: JSON.stringify([term.operator, value]), answer: (opened) => holds(opened, fits) };
  return {
    key: 'no text',
    answer(opened) {
      const hasText = holds(opened, Boolean);
      return hasText === undefined ? undefined : !hasText;
    },
  };
}

/** A name is matched whole, so that `tool:read` leaves out `read_file`. */
function namesTest({ operator }: Term, value: Value): (names: string[]) => boolean {
  if (isNone(value)) return (names) => !names.length;
  const folded = foldCase(value.text);
  return (names) => names.some((name) => (operator === ':' ? foldCase(name) === folded : name === value.text));
}

interface Asker {
  ask<Answer>(question: Question<Answer>): (row: number) => Answer | undefined;
  labelsOf(row: number): string[];
}

/** The test for one value of a `text`, `tool` or `label` term. */
export function readingTest(term: Term, value: Value, { ask, labelsOf }: Asker): RowTest {
  if (term.name === 'text') return ask(textQuestion(term, value));
  const fits = namesTest(term, value);
  if (term.name === 'label') return (row) => fits(labelsOf(row));
  const toolsOf = ask(TOOLS);
  return (row) => {
    const tools = toolsOf(row);
    if (!tools) return undefined;
    const holds = fits(tools.names);
    // More calls could only add names.
    return tools.isWhole || holds !== isNone(value) ? holds : undefined;
  };
}
