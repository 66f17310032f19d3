import { editableProtocolOf } from '../../../core/protocols';
import { canonicalJson } from '../../../core/support/json';
import { sum } from '../../../core/support/lists';
import type { ProtocolId } from '../../../core/trace/exchange';
import type { RecordedExchange } from '../../data/recorded';

const asChat = ({ dialect, request }: RecordedExchange) => editableProtocolOf(dialect).toChat(request).body;

/** The preset in another protocol that asks the same, with the most settings in common. */
export function matchingPreset(presets: RecordedExchange[], preset: RecordedExchange, protocol: ProtocolId) {
  const shares = (other: RecordedExchange, field: string) =>
    canonicalJson(asChat(other)[field]) === canonicalJson(asChat(preset)[field]);
  const likeness = (other: RecordedExchange) =>
    sum(['stream', 'chat_template_kwargs', 'max_tokens'], (field) => Number(shares(other, field)));
  return presets
    .filter((other) => other.dialect === protocol && shares(other, 'messages'))
    .sort((a, b) => likeness(b) - likeness(a))[0];
}
