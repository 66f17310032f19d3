import type { Params } from '../links/url-schema';
import type { Finding } from './rule';

type Placed = Pick<Finding, 'rule' | 'node' | 'offset' | 'call' | 'frame'>;

/** What a link to a finding holds: its token, else its frame, else its rule, by which the page finds it again. */
export function linkParamsOf({ rule, node, offset, call, frame }: Placed): Params {
  if (node !== undefined && offset !== undefined) return { node, offset };
  return frame === undefined ? { finding: rule } : { node, view: 'wire', call, frame };
}

/**
 * Of findings listed worst first, the one that a rollout opens on: the first of the rules asked for, or else the first
 * error or warning that is in a message.
 */
export function openingFinding<Found extends Placed & Pick<Finding, 'severity'>>(
  findings: Found[],
  isAskedFor: (rule: string) => boolean,
): Found | undefined {
  return (
    findings.find(({ rule }) => isAskedFor(rule)) ??
    findings.find(({ severity, node }) => severity !== 'info' && node !== undefined)
  );
}
