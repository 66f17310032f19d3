import { GitBranch } from 'lucide-react';
import type { ExplainedFinding } from '../../../core/checks/report';
import { count, ellipsis, integer } from '../../../core/support/words';
import { forkLabel } from '../../../core/trace/fork-words';
import type { Fork } from '../../../core/trace/forks';
import { messageText } from '../../../core/trace/message';
import { countSampled, type TraceNode } from '../../../core/trace/node';
import type { Span } from '../../../core/trace/sequence';
import { callOf, type Trace } from '../../../core/trace/trace';
import { explained } from '../../ui/terms';
import { describeTraining, isRenderedReply, roleLabel } from '../trace/describe';

interface SpanHeadingProps {
  trace: Trace;
  span: Span;
  branch: number;
  fork?: Fork;
  findings?: ExplainedFinding[];
}

export function SpanHeading({ trace, span, branch, fork, findings = [] }: SpanHeadingProps) {
  const { node, nodeId, start, end } = span;
  const sampled = countSampled(node);
  const call = node.sampled ? callOf(trace, nodeId) : undefined;
  const facts = [
    end > start ? `${integer(start)}–${integer(end - 1)}` : 'no tokens of its own',
    sampled > 0 && `${integer(sampled)} ${describeTraining(trace, nodeId, branch)}`,
    node.recovered && `${integer(node.recovered.length)} recovered`,
    isRenderedReply(node) && 'not sampled',
  ];
  const derived = [
    node.provenance?.promptIds === 'derived' && 'prompt ids',
    node.provenance?.spans === 'derived' && 'span',
  ].filter(Boolean);
  const warnings = [
    node.missing && (node.missing.count ? `${count(node.missing.count, 'token')} not sent` : 'some tokens not sent'),
    call?.finishReason === 'length' && 'cut by the length limit',
    call?.error && (call.error.type === 'Cancelled' ? 'stopped early' : 'incomplete'),
    trace.problems.some((problem) => problem.node === nodeId) && 'inconsistent data',
  ].filter(Boolean);
  return (
    <div className="span-heading" data-node={nodeId}>
      <strong className="clip">{roleLabel(node)}</strong>
      <span className="clip">{facts.filter(Boolean).join(' · ')}</span>
      {warnings.length > 0 && <span className="tone-warning clip">{warnings.join(' · ')}</span>}
      {findings[0] && (
        <span className={`clip tone-${findings[0].severity}`}>
          {findings[0].title}
          {findings.length > 1 && `, and ${findings.length - 1} more`}
        </span>
      )}
      {fork && (
        <span className="row tone-warning fork-note">
          <GitBranch aria-hidden /> {forkLabel(fork)}
        </span>
      )}
      {derived.length > 0 && end - start > sampled && (
        <span className="tag" tabIndex={0} {...explained('Derived', `Here: the ${derived.join(' and the ')}`)}>
          derived
        </span>
      )}
    </div>
  );
}

/** Stands beside ids that cannot be decoded, and in for a message that has no tokens. */
export function MessageGloss({ node: { message } }: { node: TraceNode }) {
  const calls = message.toolCalls?.map((call) => `${call.name}(${call.arguments})`) ?? [];
  const text = [message.reasoning, messageText(message), ...calls].filter(Boolean).join('\n');
  return text ? <p className="gloss">{ellipsis(text, 4000)}</p> : null;
}
