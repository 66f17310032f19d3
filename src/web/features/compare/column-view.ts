import {
  type Answer,
  type CompareColumn,
  type Comparison,
  letterOf,
  type Question,
  type Sample,
} from '../../../core/compare/comparison';
import { type Effective, formerValues, withProbe } from '../../../core/defaults/effective';
import { engineOf } from '../../../core/engines';
import type { Engine } from '../../../core/engines/engine';
import type { ProbeResult } from '../../../core/probe/result';
import { FIELDS } from '../../../core/sampling/fields';
import { asString, canonicalJson, dig, tryParseJson } from '../../../core/support/json';

/** A column with all that is known of it just now. */
export interface ColumnView {
  column: CompareColumn;
  letter: string;
  name: string;
  engine: Engine;
  question?: Question;
  answer?: Answer;
  effective?: Effective;
  probe?: ProbeResult;
  probeTime?: number;
  samples: Sample[];
  /** The server that drew the samples, and the values that it had then. */
  drawn: { upstream?: string; name: string; answer?: Answer; effective?: Effective };
  /** Why the samples do not stand for the column as it is now. */
  outdated?: string;
  pending: boolean;
  problem?: string;
}

/** What a column is asked just now, and what has come of that. */
export interface Asking {
  column: CompareColumn;
  question?: Question;
  answer?: Answer;
  problem?: string;
  /** When the problem arose, in epoch seconds. Absent for one that no answer can cure. */
  problemTime?: number;
}

export const outcomeKey = ({ upstream }: CompareColumn, { request, dialect }: Question) =>
  canonicalJson([upstream, dialect, request]);
export const probeKey = ({ upstream, route, fields }: CompareColumn) => canonicalJson([upstream, route, fields.model]);

const upstreamIn = (key: string) => asString(dig(tryParseJson(key), 0));
const timeOf = (answer: Answer | undefined) => (answer ? (answer.time ?? 0) : -1);

/** What the server had when it drew the samples, and no longer has. */
function changesSince(before: Answer, now: Answer): string[] {
  const model = before.weights !== now.weights && before.weights ? [before.weights] : [];
  return [...model, ...formerValues(before.effective, now.effective)];
}

export function columnView({ outcomes, probes }: Comparison, asking: Asking, position: number): ColumnView {
  const { column, question } = asking;
  const outcome = outcomes[column.id];
  const isSameRequest = column.recorded !== undefined || (question && outcome?.key === outcomeKey(column, question));
  const kept = isSameRequest ? outcome?.answer : undefined;
  const newest = kept && (column.recorded || timeOf(kept) >= timeOf(asking.answer)) ? kept : asking.answer;
  const changes = kept && newest ? changesSince(kept, newest) : [];
  // Some servers show a prompt's ids only with a reply.
  const answer =
    newest && !newest.prompt && kept?.prompt && !changes.length ? { ...newest, prompt: kept.prompt } : newest;
  const problem = timeOf(answer) > (asking.problemTime ?? Infinity) ? undefined : asking.problem;
  const probed = probes[column.id]?.key === probeKey(column) ? probes[column.id] : undefined;
  const engine = engineOf(answer?.effective.engine ?? (column.upstream ? undefined : column.engine));
  const name = column.recorded ?? column.upstream ?? engine.label;
  const drawnBy = upstreamIn(outcome?.key ?? '') ?? column.upstream;
  const isSameServer = drawnBy === column.upstream;

  function whyOutdated(): string | undefined {
    if (!isSameServer) return `Drawn by ${drawnBy}, before the column changed to ${name}.`;
    if (outcome?.key && !isSameRequest) return 'The request has changed since this was drawn.';
    return changes.length ? `Drawn with ${changes.join(', ')}, which the server no longer has.` : undefined;
  }

  const outdated = whyOutdated();
  return {
    column,
    letter: letterOf(position),
    name,
    engine,
    question,
    answer,
    effective: answer && withProbe(answer.effective, probed?.result),
    probe: probed?.result,
    probeTime: probed?.time,
    samples: outcome?.samples ?? [],
    drawn: {
      upstream: drawnBy,
      name: (!isSameServer && drawnBy) || name,
      answer: outcome?.answer,
      effective: outcome?.answer && withProbe(outcome.answer.effective, outdated ? undefined : probed?.result),
    },
    outdated,
    pending: !answer && !problem,
    problem,
  };
}

export function writeTime(seconds: number | undefined): string {
  if (seconds === undefined) return 'an unknown time';
  const date = new Date(seconds * 1000);
  return date.toDateString() === new Date().toDateString() ? date.toLocaleTimeString() : date.toLocaleString();
}

/** Reasons not to take a column's values as current. */
export function doubtsOf({ answer, effective, problem, probeTime }: ColumnView): string[] {
  const disputed = FIELDS.filter((field) => effective?.fields[field].disputedBy).join(', ');
  const times = `Reported at ${writeTime(answer?.time)}, probed at ${writeTime(probeTime)}`;
  const advice =
    timeOf(answer) > (probeTime ?? 0) ? 'if it was relaunched in between, probe again' : 'trust the probe, or refresh';
  return [
    problem && answer && `These are the values it had at ${writeTime(answer.time)}.`,
    disputed && `The probe disagrees with the reported ${disputed}. ${times}: ${advice}.`,
  ].filter((doubt): doubt is string => Boolean(doubt));
}
