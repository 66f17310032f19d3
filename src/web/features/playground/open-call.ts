import { urlOf } from '../../../core/links/url-schema';
import { chat, EDITABLE_PROTOCOLS } from '../../../core/protocols';
import { chatRequestOf } from '../../../core/replay/recorded-call';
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
  const isEditable = EDITABLE_PROTOCOLS.some(({ id }) => id === exchange?.protocol);
  const sent =
    isEditable && exchange?.request
      ? {
          dialect: exchange.protocol,
          body: exchange.request,
          upstream: exchange.proxy?.upstream,
        }
      : undefined;
  const rebuilt = { dialect: chat.id, body: { ...chatRequestOf(trace, node), stream: true } };
  const chosen = useDraft.getState().draft.upstream;
  const upstream = sent?.upstream ?? (chosen === RECORDED ? undefined : chosen);
  navigate(urlOf('playground'));
  startConversation(true);
  replaceDraft({ ...(sent ?? rebuilt), upstream }, `Loaded the call of ${label}.`);
}
