import { wholeText } from '../../../core/compare/samples';
import { resolveSampling } from '../../../core/defaults/resolve';
import { engineOf } from '../../../core/engines';
import { chatRequestOf, completionOf, promptIdsOf } from '../../../core/replay/recorded-call';
import { withoutUndefined } from '../../../core/support/json';
import { at } from '../../../core/support/lists';
import { callOf, type Trace } from '../../../core/trace/trace';
import { comparisonOf, comparisonRestored, newColumn, showComparison } from '../../data/comparison';
import { useHandedRequest } from '../../data/hand-over';
import { queryClient } from '../../data/query-client';
import { upstreamsQuery } from '../../data/upstreams';
import { navigate } from '../../data/url';
import { urlOf } from '../../data/url-schema';

const labelOf = (trace: Trace, node: number) => `${trace.episode.task ?? trace.id.slice(0, 8)}, node ${node}`;

export function openInPlayground(trace: Trace, node: number): void {
  const { exchange } = callOf(trace, node) ?? {};
  const sent = exchange?.request && {
    dialect: exchange.dialect,
    body: exchange.request,
    upstream: exchange.proxy?.upstream,
  };
  const rebuilt = { dialect: 'chat', body: { ...chatRequestOf(trace, node), stream: true } } as const;
  useHandedRequest.setState({ handed: { ...(sent ?? rebuilt), from: labelOf(trace, node) } });
  navigate(urlOf('playground'));
}

/** `weights` names the trace's tokenizer. */
export async function sendToCompare(trace: Trace, node: number, weights: string | undefined): Promise<void> {
  const [upstreams] = await Promise.all([queryClient.ensureQueryData(upstreamsQuery), comparisonRestored]);
  const { messages, tools, ...fields } = chatRequestOf(trace, node);
  const { model, finishReason, usage, start, end } = callOf(trace, node) ?? {};
  const reply = at(trace.nodes, node);
  const tokens = completionOf(reply);
  const ids = promptIdsOf(trace, node);
  const recorded = newColumn('generic', { recorded: 'recording', fields, usesModelFile: false });
  const live = upstreams.length
    ? upstreams.slice(0, 7).map(({ name }) => newColumn('vllm', { upstream: name, fields }))
    : [newColumn('vllm', { fields })];
  const effective = resolveSampling({ engine: engineOf('generic'), route: 'chat', request: fields, launch: {} });
  const sample = {
    state: 'done',
    text: wholeText(reply.message),
    tokens: tokens.ids.length ? tokens : undefined,
    length: usage?.completionTokens ?? (tokens.ids.length || undefined),
    finishReason,
    seconds: start && end && end - start,
  } as const;
  showComparison({
    ...comparisonOf({
      title: labelOf(trace, node),
      conversation: withoutUndefined({ messages, tools }),
      samples: 4,
      columns: [recorded, ...live],
    }),
    outcomes: {
      [recorded.id]: { key: '', answer: { effective, prompt: ids && { ids }, model, weights }, samples: [sample] },
    },
  });
  navigate(urlOf('compare'));
}
