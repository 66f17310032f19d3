import type { Params } from '../links/url-schema';
import type { ExplainedFinding } from './report';
import type { Finding } from './rule';

type Addressed = Pick<Finding, 'rule' | 'node' | 'offset' | 'call' | 'frame'>;

/** The page shows a finding about a whole step at its example. */
export const atExample = ({ example, ...finding }: ExplainedFinding): ExplainedFinding =>
  example ? { ...finding, ...example, message: `${finding.message} ${example.message}` } : finding;

/** What a link to a finding holds: its token, else its frame, else its rule, by which the page finds it again. */
export function linkParamsOf({ rule, node, offset, call, frame }: Addressed): Params {
  if (node !== undefined && offset !== undefined) return { node, offset };
  return frame === undefined ? { finding: rule } : { node, view: 'wire', call, frame };
}

/**
 * Of findings listed worst first, the one that a rollout opens on: the first of the rules asked for, or else the first
 * error or warning that is in a message.
 */
export function openingFinding<Found extends Addressed & Pick<Finding, 'severity'>>(
  findings: Found[],
  isAskedFor: (rule: string) => boolean,
): Found | undefined {
  return (
    findings.find(({ rule }) => isAskedFor(rule)) ??
    findings.find(({ severity, node }) => severity !== 'info' && node !== undefined)
  );
}
