import { toUtf8 } from '../support/bytes';
import { sum } from '../support/lists';
import { countBranches } from '../trace/graph';
import { NO_MARKS, noteInWords } from '../trace/notes';
import { summarise, type TraceSummary } from '../trace/summary';
import { hasTokens, type Trace } from '../trace/trace';
import type { Exporter } from './exporter';

type Cell = string | number | boolean | null | undefined;

const hasMask = (trace: Trace) => trace.nodes.some((node) => node.mask?.length);

const COLUMNS: Record<string, (summary: TraceSummary, trace: Trace) => Cell> = {
  id: ({ id }) => id,
  episode: (_, { episode }) => episode.id,
  env: ({ env }) => env,
  task: ({ task }) => task,
  group: ({ group }) => group,
  step: ({ step }) => step,
  agent: ({ agent }) => agent,
  model: (_, { model }) => model,
  reward: ({ reward }) => reward,
  advantage: ({ advantage }) => advantage,
  ok: ({ ok }) => ok,
  truncated: ({ truncated }) => truncated,
  outcome: ({ outcome }) => outcome,
  turns: ({ turns }) => turns,
  branches: (_, trace) => countBranches(trace).length,
  forks: ({ forks }) => forks,
  tokens: ({ tokens }, trace) => (hasTokens(trace) ? tokens : null),
  sampled: ({ sampled }, trace) => (hasMask(trace) ? sampled : null),
  trained: (_, trace) => (hasMask(trace) ? sum(countBranches(trace), ({ trained }) => trained) : null),
  mean_logprob: ({ meanLogprob }) => meanLogprob,
  mismatch: ({ mismatch }) => mismatch,
  problems: ({ problems }) => problems,
};

/** After the metrics, so that no released column moves. */
const LAST_COLUMNS = ['split', 'run'] as const;

export const exportCsv: Exporter = async function* (rollouts, { metrics, note }) {
  const listed = new Set(metrics);
  let header = line([
    ...Object.keys(COLUMNS),
    ...metrics.map((name) => `metrics.${name}`),
    ...LAST_COLUMNS,
    'labels',
    'notes',
  ]);
  for await (const { trace, marks = NO_MARKS } of rollouts) {
    const summary = summarise(trace);
    const values = new Map(Object.entries(summary.metrics));
    const unlisted = [...values.keys()].filter((name) => !listed.has(name));
    if (unlisted.length) note(trace.id, `the header has no column for ${unlisted.join(', ')}`);
    const cells = Object.values(COLUMNS).map((cellOf) => cellOf(summary, trace));
    const marked = [marks.labels.join(' '), marks.notes.map((each) => noteInWords(trace, each)).join('\n')];
    yield toUtf8(
      header +
        line([
          ...cells,
          ...metrics.map((name) => values.get(name)),
          ...LAST_COLUMNS.map((name) => summary[name]),
          ...marked.map((text) => text || null),
        ]),
    );
    header = '';
  }
};

const line = (cells: Cell[]) => `${cells.map(writeCell).join(',')}\r\n`;

/**
 * Where a spreadsheet would start a formula, in full-width forms too. One that splits on semicolons, as in much of
 * Europe, starts a cell after each of them and after each line break, whatever our quotes say.
 */
const FORMULA_START = /^(?=[\t\r\n])|(?<=^|[;\t\r\n])(?=[^\S\t\r\n]*"*[=+\-@＝＋－＠])/g;

function writeCell(cell: Cell): string {
  if (typeof cell === 'string') return `"${cell.replace(FORMULA_START, "'").replaceAll('"', '""')}"`;
  return cell == null || Number.isNaN(cell) ? '' : String(cell);
}
