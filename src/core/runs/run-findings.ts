import type { CheckResult, RolloutFacts, SharedFinding } from '../checks/check';
import { NotCheckedTally, rankOf, wordsOf } from '../checks/explain';
import { FACT_NAMES, type Facts } from '../checks/facts';
import type { Diagnosed } from '../checks/mismatch/describe';
import { TALLY_NUMBERS, type Tally } from '../checks/mismatch/tally';
import type { FindingKind, RolloutInRun, RunReport } from '../checks/report';
import { type Finding, SEVERITIES } from '../checks/rule';
import { RULES } from '../checks/rules';
import { RunCheck, rolloutsOf } from '../checks/run-check';
import { type CheckSettings, tuningOf } from '../checks/settings';
import { at, groupBy, sum } from '../support/lists';
import { isChecked, type RowTable } from './table';

/** A row keeps one number for each rule that fired: its trained tokens and its worst severity. The words are made again on demand. */
const pack = (findings: Pick<Finding, 'tokens' | 'severity'>[]) =>
  sum(findings, ({ tokens }) => tokens) * SEVERITIES.length + Math.max(...findings.map(rankOf));
const unpack = (packed: number) => ({
  tokens: Math.floor(packed / SEVERITIES.length),
  severity: at(SEVERITIES, packed % SEVERITIES.length),
});

export function storeCheck(
  table: RowTable,
  row: number,
  { findings, notChecked, facts }: CheckResult & { facts: Facts },
): void {
  for (const name of FACT_NAMES) table.set(`facts.${name}`, row, Number.isNaN(facts[name]) ? null : facts[name]);
  for (const name of TALLY_NUMBERS) table.set(`gap.${name}`, row, facts.mismatch?.[name]);
  table.set('gap.settings', row, table.codeOf(facts.mismatch?.settings ?? null));
  table.set('notChecked', row, table.codeOf(JSON.stringify(notChecked)));
  const byRule = groupBy(findings, ({ rule }) => rule);
  for (const { id } of RULES) {
    const own = byRule.get(id);
    table.set(`found.${id}`, row, own && pack(own));
  }
}

/** Adds the rest of each rollout's step, in the files' order. A group can be filed under several steps, and is kept whole. */
export function withPeers(table: RowTable, ids: string[]): string[] {
  const all = table.ids.map((_id, row) => row).filter((row) => table.isPresent(row));
  const widen = (rows: number[], column: 'step' | 'group') => {
    const own = new Set(rows);
    const values = new Set(rows.map((row) => table.number(column, row)));
    // Rollouts with no step make up one step, but those with no group are no group.
    if (column === 'group') values.delete(Number.NaN);
    return all.filter((row) => own.has(row) || values.has(table.number(column, row)));
  };
  const chosen = ids.flatMap((id) => table.rowOf(id) ?? []);
  return widen(widen(widen(chosen, 'group'), 'step'), 'group').map((row) => at(table.ids, row));
}

const STRETCHES = 24;
const EXAMPLES = 3;

/** Every finding of a run as it stands, those about groups and steps included. */
export class RunFindings {
  /** By rule and then by row, as `pack` gives them. */
  private readonly found = new Map<string, Float64Array>();
  private readonly run: RunCheck;

  constructor(
    private readonly table: RowTable,
    private readonly settings: CheckSettings,
  ) {
    this.run = new RunCheck(this.factsOfRows(), settings);
    for (const { id } of RULES.filter((rule) => table.column(`found.${rule.id}`).length)) {
      this.columnOf(id).set(table.column(`found.${id}`).subarray(0, table.length));
    }
    for (const finding of this.run.findings) for (const id of rolloutsOf(finding)) this.share(finding, id);
  }

  forRow(row: number): RolloutInRun | undefined {
    return this.table.hasFindings(row) ? this.run.forRollout(at(this.table.ids, row)) : undefined;
  }

  /** The rules that fired on a row, of one severity if that is given. */
  rulesOf(row: number, severity?: Finding['severity']): string[] {
    const rules: string[] = [];
    for (const [rule, column] of this.found) {
      const packed = column[row] ?? Number.NaN;
      if (packed >= 0 && (!severity || unpack(packed).severity === severity)) rules.push(rule);
    }
    return rules;
  }

  report(rows: Int32Array): RunReport {
    const { table } = this;
    const checked = rows.filter((row) => table.hasFindings(row));
    const unchecked = new NotCheckedTally();
    const lackedIn = new Map<string, number>();
    for (const [code, own] of groupBy(checked, (row) => table.number('notChecked', row))) {
      const notChecked: Record<string, string> = JSON.parse(at(table.words, code));
      unchecked.add({ ...this.run.notChecked, ...notChecked }, own.length);
      for (const rule of Object.keys({ ...this.run.notChecked, ...notChecked }))
        lackedIn.set(rule, (lackedIn.get(rule) ?? 0) + own.length);
    }
    const kinds = [...this.found].flatMap(([rule, column]) => this.kindOf(rule, column, checked) ?? []);
    const off = RULES.filter((rule) => tuningOf(rule, this.settings).severity === 'off').map(({ id }) => id);
    return {
      kinds: kinds.sort(
        (a, b) => Math.sign(rankOf(b)) - Math.sign(rankOf(a)) || b.tokens - a.tokens || b.rollouts - a.rollouts,
      ),
      notChecked: unchecked.list(),
      checked: checked.length,
      quiet: RULES.map(({ id }) => id).filter(
        (id) => !off.includes(id) && !kinds.some(({ rule }) => rule === id) && (lackedIn.get(id) ?? 0) < checked.length,
      ),
      off,
    };
  }

  diagnosesOf(rows: Int32Array): Diagnosed[] {
    const ids = new Set(Array.from(rows, (row) => this.table.ids[row]));
    return this.run.diagnosesOf((id) => ids.has(id));
  }

  private kindOf(rule: string, column: Float64Array, checked: Int32Array): FindingKind | undefined {
    const { table } = this;
    const having = checked.filter((row) => (column[row] ?? -1) >= 0);
    if (!having.length) return undefined;
    const steps = table.column('step');
    const extent = (rows: Int32Array) =>
      rows.reduce<[number, number]>(
        ([low, high], row) =>
          steps[row] === undefined || Number.isNaN(steps[row])
            ? [low, high]
            : [Math.min(low, steps[row]), Math.max(high, steps[row])],
        [Infinity, -Infinity],
      );
    const [first, last] = extent(checked);
    const [began] = extent(having);
    const stretches = last > first ? Math.min(STRETCHES, last - first + 1) : 0;
    const countByStretch = (rows: Int32Array) => {
      const counts = new Int32Array(stretches);
      for (const row of rows) {
        const stretch = Math.floor((((steps[row] ?? Number.NaN) - first) * stretches) / (last - first + 1));
        counts[stretch] = (counts[stretch] ?? 0) + 1;
      }
      return counts;
    };
    const all = countByStretch(checked);
    const packedAt = (row: number) => column[row] ?? 0;
    return {
      ...wordsOf(rule),
      severity: at(
        SEVERITIES,
        having.reduce((worst, row) => Math.max(worst, packedAt(row) % SEVERITIES.length), 0),
      ),
      rollouts: having.length,
      tokens: sum(having, (row) => unpack(packedAt(row)).tokens),
      firstStep: Number.isFinite(began) ? began : null,
      shares: Array.from(countByStretch(having), (own, stretch) => own / (all[stretch] || 1)),
      examples: Array.from(having.sort((a, b) => packedAt(b) - packedAt(a) || a - b).subarray(0, EXAMPLES), (row) =>
        at(table.ids, row),
      ),
    };
  }

  private factsOfRows(): RolloutFacts[] {
    const { table } = this;
    const columns = FACT_NAMES.map((name) => [name, table.column(`facts.${name}`)] as const);
    const tallies = TALLY_NUMBERS.map((name) => [name, table.column(`gap.${name}`)] as const);
    const known = (value: number) => (Number.isNaN(value) ? undefined : value);
    const rollouts: RolloutFacts[] = [];
    const states = table.column('state');
    for (let row = 0; row < states.length; row++) {
      if (!isChecked(states[row])) continue;
      const facts = { id: at(table.ids, row) } as Facts;
      for (const [name, column] of columns) facts[name] = column[row] ?? Number.NaN;
      const label = (name: 'step' | 'group' | 'run') => known(table.number(name, row));
      const settings = table.words[table.number('gap.settings', row)];
      if (settings) {
        facts.mismatch = { settings } as Tally;
        for (const [name, column] of tallies) facts.mismatch[name] = column[row] ?? 0;
      }
      rollouts.push({ facts, step: label('step'), group: label('group'), run: label('run') });
    }
    return rollouts;
  }

  private columnOf(rule: string): Float64Array {
    const column = this.found.get(rule) ?? new Float64Array(this.table.length).fill(Number.NaN);
    this.found.set(rule, column);
    return column;
  }

  /** Its tokens are counted once, with the rollout that it is listed under. */
  private share(finding: SharedFinding, id: string): void {
    const row = this.table.rowOf(id) ?? -1;
    const column = this.columnOf(finding.rule);
    const earlier = (column[row] ?? -1) >= 0 ? [unpack(column[row] ?? 0)] : [];
    column[row] = pack([...earlier, { ...finding, tokens: id === finding.trace ? finding.tokens : 0 }]);
  }
}
