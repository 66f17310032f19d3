import { Environment, Interpreter } from '@huggingface/jinja';
import {
  dumps,
  entriesOf,
  equal,
  isNone,
  isTrue,
  isUndefined,
  itemsOf,
  iterate,
  listOf,
  PythonError,
  str,
  strip,
  textOf,
  typeName,
  type Value,
  wrap,
} from './python-values';

/** The fields of the library's syntax nodes that are read here. Each kind of node has only some. */
export interface Syntax {
  type: string;
  value: unknown;
  body: Syntax[];
  defaultBlock: Syntax[];
  args: Syntax[];
  operator: { value: string };
  computed: boolean;
  negate: boolean;
  left: Syntax;
  right: Syntax;
  lhs: Syntax;
  test: Syntax;
  iterable: Syntax;
  loopvar: Syntax;
  callee: Syntax;
  object: Syntax;
  property: Syntax;
  operand: Syntax;
}

/** The library's methods that are replaced or called here. It declares most of them private. */
declare class Library {
  constructor(scope: Environment);
  evaluate(node: Syntax | undefined, scope: Environment): Value;
  renderBlock(nodes: Syntax[], scope: Environment): string;
  renderFor(node: Syntax, scope: Environment): string;
  applyFilter(operand: Value, filter: Syntax, scope: Environment): Value;
  evaluateBinaryExpression(node: Syntax, scope: Environment): Value;
  evaluateMemberExpression(node: Syntax, scope: Environment): Value;
  evaluateCallExpression(node: Syntax, scope: Environment): Value;
  evaluateTestExpression(node: Syntax, scope: Environment): Value;
  evaluateArguments(args: Syntax[], scope: Environment): [Value[], Map<string, Value>];
  bindLoopVariable(target: Syntax, item: Value, scope: Environment): void;
}

export class OverLimit extends Error {}

export interface Limits {
  steps: number;
  /** Of any one string or list, and so of the output. */
  length: number;
  milliseconds: number;
}

/** Hands the library an operand that has been evaluated already. */
const known = (value: Value) => ({ type: 'Known', value }) as Syntax;
const named = (name: string) => ({ type: 'Identifier', value: name }) as Syntax;
const SILENT = new Set(['Set', 'Macro', 'Comment']);
const LACKING_GLOBALS = new Set(['dict', 'cycler', 'joiner', 'lipsum']);
const ON_TEXT = new Set(['upper', 'lower', 'title', 'capitalize', 'replace', 'safe']);

export interface Hooks {
  /** Is given the text of each `{% generation %}` block. */
  generated(text: string): string;
  /** Gains each variable that was read and had no value. */
  unset: Set<string>;
}

/** @huggingface/jinja as it is, but bounded. */
export class BoundedInterpreter extends (Interpreter as unknown as typeof Library) {
  private steps = 0;
  private nextLookAtClock = 0;
  private readonly started = Date.now();

  constructor(
    scope: Environment,
    private readonly limits: Limits,
    private readonly hooks: Hooks,
  ) {
    super(scope);
  }

  protected readonly spend = (steps: number) => {
    this.steps += steps;
    if (this.steps < this.nextLookAtClock) return;
    this.nextLookAtClock = this.steps + 1000;
    if (this.steps > this.limits.steps) throw new OverLimit('it loops too long');
    if (Date.now() - this.started > this.limits.milliseconds) throw new OverLimit('it takes too long');
  };

  protected fit(length: number) {
    if (length > this.limits.length) throw new OverLimit('it writes too much');
  }

  override evaluate(node: Syntax | undefined, scope: Environment): Value {
    this.spend(1);
    const result = node?.type === 'Known' ? (node.value as Value) : super.evaluate(node, scope);
    if (node?.type === 'Identifier' && isUndefined(result)) this.hooks.unset.add(String(node.value));
    const length = (textOf(result) ?? itemsOf(result))?.length ?? 0;
    this.fit(length);
    if (length > 50_000) this.nextLookAtClock = 0;
    return result;
  }

  override applyFilter(operand: Value, filter: Syntax, scope: Environment): Value {
    if (filter.value !== 'generation') return super.applyFilter(operand, filter, scope);
    return wrap(this.hooks.generated(textOf(operand) ?? ''));
  }
}

/**
 * Acts as Python's Jinja where the library does not: that prints `None`, `True` and dicts otherwise, ignores the
 * argument of `strip`, adds a list to a string, and loses what a loop wrote before `continue`.
 */
export class PythonInterpreter extends BoundedInterpreter {
  private jump?: string;

  override renderBlock(nodes: Syntax[], scope: Environment): string {
    let text = '';
    for (const node of nodes) {
      if (node.type === 'Break' || node.type === 'Continue') this.jump = node.type;
      else if (SILENT.has(node.type)) this.evaluate(node, scope);
      else text += str(this.evaluate(node, scope), this.spend);
      this.fit(text.length);
      if (this.jump) break;
    }
    return text;
  }

  override renderFor({ iterable, loopvar, body, defaultBlock }: Syntax, outer: Environment): string {
    const scopeOf = (item: Value) => {
      this.spend(5);
      const scope = new Environment(outer);
      const wanted = loopvar.type === 'TupleLiteral' && (loopvar.value as Syntax[]).length;
      if (wanted && iterate(item).length !== wanted) throw new PythonError(`cannot unpack ${wanted} values`);
      this.bindLoopVariable(loopvar, wanted ? listOf(iterate(item)) : item, scope);
      return scope;
    };
    const filtered = iterable.type === 'SelectExpression';
    const items = iterate(this.evaluate(filtered ? iterable.lhs : iterable, outer)).filter(
      (item) => !filtered || isTrue(this.evaluate(iterable.test, scopeOf(item))),
    );
    const { length } = items;
    let text = '';
    for (const [index0, item] of items.entries()) {
      const scope = scopeOf(item);
      const revindex = length - index0;
      const counts = { index0, index: index0 + 1, revindex, revindex0: revindex - 1, length };
      const loop = entriesOf(scope.set('loop', { ...counts, first: !index0, last: revindex === 1 }));
      loop?.set('previtem', items[index0 - 1] ?? wrap(undefined)).set('nextitem', items[index0 + 1] ?? wrap(undefined));
      text += this.renderBlock(body, scope);
      this.fit(text.length);
      const { jump } = this;
      this.jump = undefined;
      if (jump === 'Break') break;
    }
    return length ? text : this.renderBlock(defaultBlock, outer);
  }

  override evaluateBinaryExpression(node: Syntax, scope: Environment): Value {
    const operator = node.operator.value;
    if (operator === 'and' || operator === 'or') return super.evaluateBinaryExpression(node, scope);
    const [left, right] = [this.evaluate(node.left, scope), this.evaluate(node.right, scope)];
    const [a, b] = [left.value, right.value];
    const refused = () => new PythonError(`"${operator}" cannot take ${typeName(left)} and ${typeName(right)}`);
    switch (operator) {
      case '==':
      case '!=':
        return wrap(equal(left, right, this.spend) === (operator === '=='));
      case '~':
        return wrap(str(left, this.spend) + str(right, this.spend));
      case 'in':
      case 'not in':
        if (typeof b === 'string' && typeof a !== 'string') throw refused();
        return wrap(this.contains(right, left) === (operator === 'in'));
      case '+':
        if (typeof a === 'string' && typeof b === 'string') return wrap(a + b);
        if (typeof a === 'string' || typeof b === 'string' || a == null || b == null) throw refused();
        break;
      case '*': {
        const [text, times] = typeof a === 'string' ? [a, b] : [b, a];
        if (typeof text !== 'string' || typeof times !== 'number') break;
        this.fit(text.length * times);
        return wrap(text.repeat(Math.max(0, times)));
      }
      case '%':
        if (left.type !== 'IntegerValue' || right.type !== 'IntegerValue') break;
        return wrap(((Number(a) % Number(b)) + Number(b)) % Number(b));
    }
    return super.evaluateBinaryExpression({ ...node, left: known(left), right: known(right) }, scope);
  }

  private contains(whole: Value, part: Value): boolean {
    const key = part.value as string;
    return (
      textOf(whole)?.includes(key) ??
      entriesOf(whole)?.has(key) ??
      iterate(whole).some((item) => equal(item, part, this.spend))
    );
  }

  override evaluateMemberExpression(node: Syntax, scope: Environment): Value {
    const object = this.evaluate(node.object, scope);
    if (isUndefined(object)) {
      const name = node.object.type === 'Identifier' ? node.object.value : node.object.property?.value;
      throw new PythonError(`${typeof name === 'string' ? `"${name}"` : 'a value that it reads from'} is undefined`);
    }
    const isKey = node.computed && node.property.type !== 'SliceExpression';
    const key = isKey ? this.evaluate(node.property, scope) : undefined;
    if (key && textOf(key) === undefined && (entriesOf(object) || isNone(object))) return wrap(undefined);
    return super.evaluateMemberExpression(
      { ...node, object: known(object), property: key ? known(key) : node.property },
      scope,
    );
  }

  override evaluateCallExpression(node: Syntax, scope: Environment): Value {
    const { callee } = node;
    const isMissing = callee.type === 'Identifier' && isUndefined(this.evaluate(callee, scope));
    if (isMissing && !LACKING_GLOBALS.has(String(callee.value)))
      throw new PythonError(`"${callee.value}" is undefined`);
    if (callee.type !== 'MemberExpression' || callee.computed) return super.evaluateCallExpression(node, scope);
    const [object, method] = [this.evaluate(callee.object, scope), String(callee.property.value)];
    const text = textOf(object);
    if (text !== undefined && /^([lr]?strip|join)$/.test(method)) {
      const argument = this.evaluate(node.args[0], scope);
      return wrap(method === 'join' ? this.join(argument, text) : strip(text, method, textOf(argument)));
    }
    const isDictMethod = /^(items|keys|values|get)$/.test(method);
    const isLacking = itemsOf(object) ? !/^(count|index|copy)$/.test(method) : isDictMethod && !entriesOf(object);
    if (object.value == null || isLacking) throw new PythonError(`${typeName(object)} has no method "${method}"`);
    // A method comes before a key of the same name, such as a JSON schema's "items".
    if (method === 'items') return this.applyFilter(object, named(method), scope);
    return super.evaluateCallExpression({ ...node, callee: { ...callee, object: known(object) } }, scope);
  }

  override evaluateTestExpression(node: Syntax, scope: Environment): Value {
    return wrap(this.passes(String(node.test.value), this.evaluate(node.operand, scope), scope) !== node.negate);
  }

  private passes(test: string, value: Value, scope: Environment, other = wrap(undefined)): boolean {
    if (test === 'iterable' || test === 'sequence')
      return isUndefined(value) || (textOf(value) ?? itemsOf(value) ?? entriesOf(value)) !== undefined;
    if (test === 'number') return ['number', 'boolean'].includes(typeof value.value);
    if (test === 'float') return value.type === 'FloatValue';
    if (test === 'in') return this.contains(other, value);
    if (['equalto', 'eq', '=='].includes(test)) return equal(value, other, this.spend);
    if (['ne', '!='].includes(test)) return !equal(value, other, this.spend);
    return isTrue(super.evaluateTestExpression({ operand: known(value), test: named(test) } as Syntax, scope));
  }

  private join(items: Value, separator: string): string {
    const parts = iterate(items).map((item) => str(item, this.spend));
    this.fit(parts.reduce((length, part) => length + part.length + separator.length, 0));
    return parts.join(separator);
  }

  override applyFilter(operand: Value, filter: Syntax, scope: Environment): Value {
    const isCall = filter.type === 'CallExpression';
    const name = String(isCall ? filter.callee.value : filter.value);
    const given = (...names: string[]) => {
      const [positional, keywords] = this.evaluateArguments(isCall ? filter.args : [], scope);
      return names.length ? names.map((key, place) => positional[place] ?? keywords.get(key)) : positional;
    };
    const text = (value: Value | undefined) => value && textOf(value);
    switch (name) {
      case 'tojson':
        return wrap(dumps(operand, given('ensure_ascii', 'indent', 'separators', 'sort_keys'), this.spend));
      case 'string':
        return wrap(str(operand, this.spend));
      case 'trim':
        return wrap(strip(str(operand, this.spend), 'strip', text(given('chars')[0])));
      case 'length':
      case 'count':
        return wrap(text(operand) ? [...String(operand.value)].length : iterate(operand).length);
      case 'list':
        return listOf(iterate(operand));
      case 'first':
      case 'last':
        return iterate(operand).at(name === 'first' ? 0 : -1) ?? wrap(undefined);
      case 'join':
        if (given('d', 'attribute')[1]) throw new Error('join has no "attribute"');
        return wrap(this.join(operand, text(given('d')[0]) ?? ''));
      case 'default':
      case 'd': {
        const [fallback = wrap(''), ifFalse] = given('default_value', 'boolean');
        return isUndefined(operand) || (isTrue(ifFalse) && !isTrue(operand)) ? fallback : operand;
      }
      case 'items':
        if (isUndefined(operand)) return listOf([]);
        if (!entriesOf(operand)) throw new PythonError('Can only get item pairs from a mapping');
        break;
      case 'dictsort':
        if (!entriesOf(operand)) throw new PythonError(`${typeName(operand)} has no method "items"`);
        break;
      case 'select':
      case 'reject':
      case 'selectattr':
      case 'rejectattr': {
        const args = given();
        const path = name.endsWith('attr') ? (text(args.shift())?.split('.') ?? []) : [];
        const test = text(args[0]);
        const holds = (item: Value) => {
          const value = path.reduce((within, key) => entriesOf(within)?.get(key) ?? wrap(undefined), item);
          return test ? this.passes(test, value, scope, args[1]) : isTrue(value);
        };
        return listOf(isTrue(operand) ? iterate(operand).filter((item) => holds(item) === name.startsWith('s')) : []);
      }
      case 'map': {
        const each = text(given()[0]);
        if (each) return listOf(iterate(operand).map((item) => this.applyFilter(item, named(each), scope)));
      }
    }
    return super.applyFilter(ON_TEXT.has(name) ? wrap(str(operand, this.spend)) : operand, filter, scope);
  }
}
