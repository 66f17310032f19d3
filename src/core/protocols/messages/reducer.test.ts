import { expect, test } from 'vitest';
import { toUtf8 } from '../../support/bytes';
import { shownFinishReason } from '../../trace/trace';
import { ExchangeReader } from '../exchange';

test.each([
  ['end_turn', 'stop'],
  ['stop_sequence', 'stop'],
  ['max_tokens', 'length'],
  ['refusal', 'refusal'],
])('%s is shown as sent, and is %s to rules and programs', (reason, inChat) => {
  const reader = new ExchangeReader({ protocol: 'messages', request: { messages: [] }, requestHeaders: [] });
  const reply = { type: 'message', role: 'assistant', content: [{ type: 'text', text: 'Hi' }], stop_reason: reason };
  reader.head(200, new Headers({ 'content-type': 'application/json' }));
  reader.push(toUtf8(JSON.stringify(reply)), 0);
  reader.end('closed', 1);
  const [choice] = reader.reducer.choices();
  expect([shownFinishReason(choice), choice.finishReason]).toEqual([reason, inChat]);
});
