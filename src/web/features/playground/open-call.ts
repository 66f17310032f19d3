import { urlOf } from '../../../core/links/url-schema';
import { chat, completions, PLAYGROUND_PROTOCOLS, protocolOf } from '../../../core/protocols';
import { chatRequestOf, promptIdsOf } from '../../../core/replay/recorded-call';
import { valuesIn } from '../../../core/sampling/rules';
import { callOf } from '../../../core/trace/trace';
import type { CallToOpen } from '../../components/slots';
import { RECORDED } from '../../data/upstreams';
import { navigate } from '../../data/url';
import { restored, startConversation } from './conversation';
import { replaceDraft, useDraft } from './draft';

/** Starts a conversation whose draft is the call's request. */
export async function openCall({ trace, node, label }: CallToOpen): Promise<void> {
  await restored();
  const { exchange } = callOf(trace, node) ?? {};
  const isEditable = PLAYGROUND_PROTOCOLS.some(({ id }) => id === exchange?.protocol);
  const sent =
    isEditable && exchange?.request
      ? {
          dialect: exchange.protocol,
          body: exchange.request,
          upstream: exchange.proxy?.upstream,
        }
      : undefined;
  const asChat = { ...chatRequestOf(trace, node), stream: true };
  // Every server with a token-in route of its own has Completions too.
  const [raw] = (exchange?.request && protocolOf(exchange.protocol).readPrompts?.(exchange.request)) || [];
  const ids = raw?.ids && (promptIdsOf(trace, node) ?? raw.ids);
  const rebuilt = raw
    ? { dialect: completions.id, body: { ...valuesIn(asChat), prompt: ids ? [...ids] : raw.text, stream: true } }
    : { dialect: chat.id, body: asChat };
  const chosen = useDraft.getState().draft.upstream;
  const upstream = sent?.upstream ?? (raw && exchange?.proxy?.upstream) ?? (chosen === RECORDED ? undefined : chosen);
  navigate(urlOf('playground'));
  startConversation(true);
  replaceDraft({ ...(sent ?? rebuilt), upstream }, `Loaded the call of ${label}.`);
}
