import type { CompareColumn } from '../../../core/compare/comparison';
import { resolveSampling } from '../../../core/defaults/resolve';
import { engineOf } from '../../../core/engines';
import { urlOf } from '../../../core/links/url-schema';
import { chatRequestOf, promptIdsOf } from '../../../core/replay/recorded-call';
import { withoutUndefined } from '../../../core/support/json';
import { at } from '../../../core/support/lists';
import { wholeText } from '../../../core/trace/message';
import { completionOf } from '../../../core/trace/reply';
import { callOf } from '../../../core/trace/trace';
import type { CallToOpen } from '../../components/slots';
import { queryClient } from '../../data/query-client';
import { detectionQuery, upstreamsQuery } from '../../data/upstreams';
import { navigate } from '../../data/url';
import { changeColumn } from './edits';
import { comparisonOf, comparisonRestored, newColumn, showComparison } from './store';

/** Shows a comparison of the call's recorded reply with each upstream. */
export async function openCall({ trace, node, label, tokenizerName: weights }: CallToOpen): Promise<void> {
  const [upstreams] = await Promise.all([queryClient.ensureQueryData(upstreamsQuery), comparisonRestored()]);
  const { messages, tools, ...fields } = chatRequestOf(trace, node);
  const { model, finishReason, usage, start, end } = callOf(trace, node) ?? {};
  const reply = at(trace.nodes, node);
  const tokens = completionOf(reply);
  const ids = promptIdsOf(trace, node);
  const recorded = newColumn('generic', { recorded: 'recording', fields, usesModelFile: false });
  const { model: wanted, ...portable } = fields;
  const live = upstreams.length
    ? upstreams.slice(0, 7).map(({ name }) => newColumn('vllm', { upstream: name, fields: portable }))
    : [newColumn('vllm', { fields: portable })];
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
      title: label,
      conversation: withoutUndefined({ messages, tools }),
      samples: 4,
      columns: [recorded, ...live],
    }),
    outcomes: {
      [recorded.id]: { key: '', answer: { effective, prompt: ids && { ids }, model, weights }, samples: [sample] },
    },
  });
  navigate(urlOf('compare'));
  // The recorded model's name goes only to the servers that list it.
  for (const { id, upstream } of live.filter((column) => column.upstream)) {
    const keepModel = (own: CompareColumn) =>
      own.upstream === upstream ? { fields: { model: wanted, ...own.fields } } : {};
    queryClient.fetchQuery({ ...detectionQuery(upstream), staleTime: 0 }).then(
      ({ models }) => models.some((each) => each.id === wanted) && changeColumn(id, keepModel),
      () => undefined,
    );
  }
}
