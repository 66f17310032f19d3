import { ShapeError } from '../support/shape-error';

export interface Value {
  text: string;
  isQuoted: boolean;
  /** What follows a pattern's closing slash. */
  flags?: string;
}

/** `text` is each part as it was written, so that errors can quote it and edits can keep it. */
export type Filter = Term | { kind: 'and' | 'or' | 'not'; text: string; parts: Filter[] };

export interface Term {
  kind: 'term';
  text: string;
  /** Absent for a bare word. */
  name?: string;
  operator: string;
  /** Any one of them may hold. */
  values: Value[];
}

export function refuse(part: string, problem: string): never {
  throw new ShapeError('', `${part.includes('"') ? `“${part}”` : `"${part}"`} ${problem}`);
}

/** An id may hold a tilde, so one is an operator only before a pattern. */
const OPERATOR = /^\s*(<=|>=|!=|==|[<>=:]|~(?=\s*\/))/;
const PATTERN = /^\/((?:[^/\\[]|\\.|\[(?:[^\]\\]|\\.)*\])*)\/([ims]*)/s;
const AND = /^(&&|and(?=[\s(]|$))/i;
const OR = /^(\|\||or(?=[\s(]|$))/i;
/** A minus before a digit starts a word, such as the end of an id, unless an operator follows. */
const NOT = /^(not(?=[\s(]|$)|!(?!=)|-(?=\D|[^\s<>=:]*[<>=:]))/i;
/** Editors and chat programs turn straight quotes into curly ones, and not always into the right one. */
const QUOTED = /^(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|[“”„]([^“”"]*)[“”"]|[‘’]([^‘’']*)[‘’'])/s;
const OPENING_QUOTE = /^["'“”„‘’]/;
const DEEPEST = 50;

/**
 * either = all { ("or" | "||") all }
 * all    = part { ["and" | "&&"] part }
 * part   = ("not" | "-" | "!") part | "(" either ")" | name operator value { "," value } | name "~" pattern | word
 */
class Parser {
  private rest: string;
  private openBrackets = 0;

  constructor(
    private readonly source: string,
    private readonly names: readonly string[],
  ) {
    this.rest = source.trim();
  }

  whole(): Filter {
    return this.rest ? this.either(0) : { kind: 'and', text: '', parts: [] };
  }

  private either(depth: number): Filter {
    const start = this.rest;
    const parts = [this.all(depth)];
    while (this.takeKeyword(OR)) parts.push(this.all(depth));
    return this.joined('or', start, parts);
  }

  private all(depth: number): Filter {
    const start = this.rest;
    const parts = [this.part(depth)];
    while (!this.isAtEnd() && !this.keyword(OR)) {
      this.takeKeyword(AND);
      parts.push(this.part(depth));
    }
    return this.joined('and', start, parts);
  }

  private part(depth: number): Filter {
    const start = this.rest;
    if (depth > DEEPEST) refuse(this.source, 'is nested too deeply');
    const stray = this.keyword(AND) ?? this.keyword(OR) ?? /^\)/.exec(start)?.[0];
    if (stray) refuse(stray, 'needs a term before it');
    if (this.takeKeyword(NOT)) {
      const parts = [this.part(depth + 1)];
      return { kind: 'not', text: this.since(start), parts };
    }
    if (!start.startsWith('(') || this.knownName()) return this.term();
    this.openBrackets++;
    this.takeKeyword(/^\(/);
    const inner = this.either(depth + 1);
    if (!this.rest) refuse(start, 'has no closing bracket');
    this.openBrackets--;
    this.rest = this.rest.slice(1).trimStart();
    return { kind: 'and', text: this.since(start), parts: [inner] };
  }

  private term(): Term {
    const start = this.rest;
    const known = this.knownName();
    const first = known ? { text: this.take(known.length), isQuoted: false } : this.value(/^(!=|[<>=:]|~[/\s])/);
    const [written = '', operator] = OPERATOR.exec(this.rest) ?? [];
    if (!operator) return this.finish(start, { operator: ':', values: [first] });
    if (!first.text) refuse(start.split(/\s/, 1).join(), `needs a column before ${operator}`);
    this.take(written.length);
    const isSpaced = /^\s/.test(this.rest);
    this.rest = this.rest.trimStart();
    if (this.isAtEnd() || (isSpaced && (this.keyword(AND) || this.keyword(OR) || this.knownName())))
      refuse(this.since(start), `needs a value after ${operator}`);
    if (operator === '~') return this.finish(start, { name: first.text, operator, values: [this.pattern(start)] });
    const values = [this.value(/^,/)];
    while (this.rest.startsWith(',')) {
      this.take(1);
      values.push(this.value(/^,/));
    }
    return this.finish(start, { name: first.text, operator: operator === '==' ? '=' : operator, values });
  }

  private finish(start: string, term: Omit<Term, 'kind' | 'text'>): Term {
    const joined = /^(?!&&|\|\|)[^\s)]+/.exec(this.rest)?.[0];
    if (joined) refuse(this.since(start) + joined, `needs a space before ${joined}`);
    this.rest = this.rest.trimStart();
    return { kind: 'term', text: this.since(start), ...term };
  }

  private pattern(term: string): Value {
    const [written, text = '', flags] = PATTERN.exec(this.rest) ?? refuse(term, 'has no closing slash');
    this.take(written.length);
    return { text, isQuoted: true, flags };
  }

  /** Unquoted text keeps its own brackets, as in `task:f(x)`. */
  private value(stop: RegExp): Value {
    const quoted = QUOTED.exec(this.rest);
    if (quoted) {
      this.take(quoted[0].length);
      return { text: quoted.slice(1).join('').replace(/\\(.)/gs, '$1'), isQuoted: true };
    }
    if (OPENING_QUOTE.test(this.rest)) refuse(this.rest, 'has no closing quote');
    let length = 0;
    for (let own = 0; length < this.rest.length; length++) {
      const next = this.rest.slice(length, length + 2);
      if (/^(\s|&&|\|\|)/.test(next) || stop.test(next)) break;
      if (next.startsWith('(')) own++;
      if (next.startsWith(')') && --own < 0 && this.openBrackets) break;
    }
    return { text: this.take(length), isQuoted: false };
  }

  /** The longest name of the run that an operator follows, so that a metric may be called `judge:score`. */
  private knownName(): string | undefined {
    return this.names
      .filter((name) => this.rest.startsWith(name) && OPERATOR.test(this.rest.slice(name.length)))
      .sort((left, right) => right.length - left.length)[0];
  }

  private keyword(pattern: RegExp): string | undefined {
    return this.knownName() ? undefined : pattern.exec(this.rest)?.[0];
  }

  private takeKeyword(pattern: RegExp): boolean {
    const word = this.keyword(pattern);
    if (!word) return false;
    this.rest = this.rest.slice(word.length).trimStart();
    if (this.isAtEnd()) refuse(word, 'needs a term after it');
    return true;
  }

  private take(length: number): string {
    const taken = this.rest.slice(0, length);
    this.rest = this.rest.slice(length);
    return taken;
  }

  private isAtEnd = () => !this.rest || (this.openBrackets > 0 && this.rest.startsWith(')'));
  private since = (start: string) => start.slice(0, start.length - this.rest.length).trimEnd();

  private joined(kind: 'and' | 'or', start: string, parts: Filter[]): Filter {
    return parts.length === 1 && parts[0] ? parts[0] : { kind, text: this.since(start), parts };
  }
}

/** Throws a `ShapeError` that quotes the part which cannot be read. */
export const parseFilter = (text: string, names: readonly string[] = []) => new Parser(text, names).whole();

export const termsIn = (filter: Filter): Term[] => (filter.kind === 'term' ? [filter] : filter.parts.flatMap(termsIn));

/** The parts that must all hold. Undefined for a filter that cannot be read, which the table reports. */
export function requiredParts(text: string): Filter[] | undefined {
  try {
    const filter = parseFilter(text);
    return filter.kind === 'and' && filter.parts.length !== 1 ? filter.parts : [filter];
  } catch {
    return undefined;
  }
}
