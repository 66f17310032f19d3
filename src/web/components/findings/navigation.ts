import { useEffect } from 'react';
import type { ExplainedFinding } from '../../../core/checks/report';
import { NO_SELECTION, type Params } from '../../../core/links/url-schema';
import { at } from '../../../core/support/lists';
import { branchThrough } from '../../../core/trace/graph';
import type { Sequence } from '../../../core/trace/sequence';
import type { Trace } from '../../../core/trace/trace';
import { currentUrl, setParams } from '../../data/url';
import { useCommands } from '../commands/handlers';
import type { TraceViewProps } from '../trace/view-props';

/** Mere information is listed but not marked, or a healthy trace would look ill. */
export const isMarked = ({ severity, node }: ExplainedFinding) => severity !== 'info' && node !== undefined;

/** The parameters that show a finding: at its token, else its frame, else in the list. */
export function paramsOf({ node, offset, frame }: Pick<ExplainedFinding, 'node' | 'offset' | 'frame'>): Params {
  const view = offset !== undefined ? 'tokens' : frame === undefined ? 'findings' : 'wire';
  return {
    ...NO_SELECTION,
    view,
    node,
    offset: node === undefined ? undefined : (offset ?? 0),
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
    if (span && offset !== undefined && span.end > span.start)
      flags.set(Math.min(span.start + offset, span.end - 1), severity);
  }
  return flags;
}

const orderOf = ({ node = -1, offset = 0 }: { node?: number; offset?: number }) => node * 2 ** 31 + offset;

/** Next and previous, and opening on the first error where the link selects nothing. */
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

  const firstError = findings.find(({ severity, offset }) => severity === 'error' && offset !== undefined);
  useEffect(() => {
    const { params } = currentUrl();
    if (firstError && params.node === undefined && params.branch === undefined)
      setParams({ node: firstError.node, offset: firstError.offset }, 'replace');
  }, [firstError]);
}
