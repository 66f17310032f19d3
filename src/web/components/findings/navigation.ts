import { useEffect } from 'react';
import { openingFinding } from '../../../core/checks/links';
import type { ExplainedFinding } from '../../../core/checks/report';
import { NO_SELECTION, type Params } from '../../../core/links/url-schema';
import { at } from '../../../core/support/lists';
import { branchThrough } from '../../../core/trace/graph';
import type { Sequence } from '../../../core/trace/sequence';
import type { Trace } from '../../../core/trace/trace';
import { currentUrl, setParams, useParam } from '../../data/url';
import { useLatest } from '../../ui/hooks';
import { useCommands } from '../commands/handlers';
import type { TraceViewProps } from '../trace/view-props';

/** Mere information is listed but not marked, or a healthy trace would look ill. */
export const isMarked = ({ severity, node }: ExplainedFinding) => severity !== 'info' && node !== undefined;

/** The parameters that show a finding: at its token, else its frame, else in the list. */
function paramsOf({ node, offset, call, frame }: ExplainedFinding): Params {
  const view = offset !== undefined ? 'tokens' : frame === undefined ? 'findings' : 'wire';
  return {
    ...NO_SELECTION,
    view,
    node,
    offset: node === undefined ? undefined : (offset ?? 0),
    call: view === 'wire' ? call : undefined,
    frame: view === 'wire' ? frame : undefined,
    find: undefined,
  };
}

export function revealFinding(trace: Trace, finding: ExplainedFinding, how: 'push' | 'replace' = 'push'): void {
  const branch =
    finding.node !== undefined && trace.nodes[finding.node] ? branchThrough(trace, finding.node) : undefined;
  setParams({ ...paramsOf(finding), branch }, how);
}

/** By position, the worst severity of the findings that point at that token. */
export function flagsAlong(sequence: Sequence, findings: ExplainedFinding[]): Map<number, string> {
  const flags = new Map<number, string>();
  for (const { node = -1, offset, severity } of findings.filter(isMarked).toReversed()) {
    const span = sequence.spanOf(node);
    if (span && offset !== undefined && span.end > span.start) flags.set(span.start + offset, severity);
  }
  return flags;
}

const orderOf = ({ node = -1, offset = 0 }: { node?: number; offset?: number }) => node * 2 ** 31 + offset;

export function useFindingNavigation({ trace, selection, findings = [] }: TraceViewProps): void {
  const stops = findings.filter((finding) => finding.node !== undefined).sort((a, b) => orderOf(a) - orderOf(b));
  const step = (direction: 1 | -1) => {
    const { span, position = span?.start ?? 0 } = selection;
    const here = span ? orderOf({ node: span.nodeId, offset: position - span.start }) : -1;
    const ahead = direction > 0 ? stops : stops.toReversed();
    revealFinding(trace, ahead.find((finding) => (orderOf(finding) - here) * direction > 0) ?? at(ahead, 0));
  };
  useCommands({
    nextFinding: stops.length > 0 && (() => step(1)),
    previousFinding: stops.length > 0 && (() => step(-1)),
  });
}

/** The rules that the table is filtered to, as in `finding:mask-shifted`. */
const rulesIn = (filter = '') => /(?:^|\s)finding\s*[:=]+\s*(\S+)/.exec(filter)?.[1]?.match(/[\w-]+/g) ?? [];

/** Opens on a finding where the link selects nothing. Returns why not, if the link names one that the trace lacks. */
export function useOpeningFinding({ trace, findings }: TraceViewProps): string | undefined {
  const named = useParam('finding');
  const filtered = rulesIn(useParam('filter'));
  const isAskedFor = (rule: string) => (named ? rule === named : filtered.some((part) => rule.includes(part)));
  const finding = findings && openingFinding(findings, isAskedFor);
  const asked = finding !== undefined && isAskedFor(finding.rule);
  const open = useLatest((found: ExplainedFinding) => {
    const { traceId = trace.id, params } = currentUrl();
    // The last rollout stays on screen while the next is read, and its findings may arrive meanwhile.
    if (traceId !== trace.id) return;
    const { branch, node, offset, from, call, frame, view } = params;
    if ([branch, node, offset, from, call, frame].some((given) => given !== undefined)) return;
    if (named ? asked : asked && !view && found.offset === undefined) revealFinding(trace, found, 'replace');
    else if (!named && found.node !== undefined) setParams({ node: found.node, offset: found.offset ?? 0 }, 'replace');
  });
  useEffect(() => finding && open.current(finding), [finding, open]);
  return named && findings && !asked ? `The link names a finding of ${named}, but this rollout has none.` : undefined;
}
