import {
  compareColumns,
  type Effective,
  sourceName,
  writeInterval,
  writeResolved,
  writeSource,
} from '../defaults/effective';
import { writeValue } from '../sampling/fields';
import { ABSENT, decimal, duration } from '../support/words';
import type { Sample } from './comparison';
import { meanOf, measure } from './samples';

export interface DescribedColumn {
  title: string;
  effective?: Effective;
  problem?: string;
  /** When its values were asked for, and what else a reader must know to trust them. */
  remarks?: string[];
  samples: Sample[];
}

/** Model names, kwargs and errors are outside text, and must stay text wherever this is pasted. */
const plain = (text: string) => text.replace(/[\\`*[\]<>|!#&]/g, '\\$&').replace(/\s+/g, ' ');
const row = (cells: string[]) => `| ${cells.map(plain).join(' | ')} |`;

function fenced(text: string): string {
  const fence = '`'.repeat(Math.max(2, ...(text.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  return `${fence}text\n${text}\n${fence}`;
}

function valueRows(columns: DescribedColumn[]): string[][] {
  return compareColumns(columns).map(({ name, field, verdict }) => [
    verdict === 'same' ? name : `${name} (${verdict === 'differs' ? verdict : 'cannot tell'})`,
    ...columns.map(({ effective }) => {
      if (!effective) return ABSENT;
      const kwarg = effective.templateKwargs[name];
      if (!field) return kwarg ? `${JSON.stringify(kwarg.value)} (${sourceName(kwarg.source)})` : 'unset';
      const resolved = effective.fields[field];
      const asked =
        resolved.asked === undefined || (resolved.source === 'request' && !resolved.skipped)
          ? ''
          : `; asked ${writeValue(field, resolved.asked)}`;
      const disputed = resolved.disputedBy ? `; the probe disagrees: ${writeInterval(resolved.disputedBy)}` : '';
      return resolved.evidence === 'unknown'
        ? 'unknown'
        : `${writeResolved(field, resolved)} (${writeSource(resolved)}, ${resolved.evidence}${asked}${disputed})`;
    }),
  ]);
}

function measureRows(columns: DescribedColumn[]): string[][] {
  const measured = columns.map(({ samples }) => measure(samples));
  if (!measured.some(({ finished }) => finished)) return [];
  return [
    ['mean length', ...measured.map(({ lengths }) => decimal(meanOf(lengths), 1))],
    ['mean logprob', ...measured.map(({ meanLogprobs }) => decimal(meanOf(meanLogprobs), 3))],
    [
      'distinct outputs',
      ...measured.map(({ distinct, finished }) => (finished ? `${distinct} of ${finished}` : ABSENT)),
    ],
    ['mean latency', ...measured.map(({ seconds }) => duration(meanOf(seconds)))],
  ];
}

export function comparisonMarkdown(title: string, columns: DescribedColumn[]): string {
  const head = ['', ...columns.map((column) => column.title)];
  const table = [head, head.map(() => '---'), ...valueRows(columns), ...measureRows(columns)].map(row).join('\n');
  const remarks = columns.flatMap(({ title: own, effective, problem, samples, remarks: given = [] }) => {
    const trouble = problem ?? effective?.rejected?.reason ?? samples.find(({ error }) => error)?.error;
    const said = samples.find(({ text }) => text)?.text;
    return [
      ...(trouble ? [`**${plain(own)}**: ${plain(trouble)}`] : []),
      ...(given.length ? [`**${plain(own)}**: ${plain(given.join(' '))}`] : []),
      ...(said ? [`**${plain(own)}**, first output:`, fenced(said)] : []),
    ];
  });
  return `${[`### ${plain(title)}`, table, ...remarks].join('\n\n')}\n`;
}
