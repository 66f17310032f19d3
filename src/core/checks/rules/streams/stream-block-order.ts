import { protocolOf } from '../../../protocols';
import { defineRule } from '../../rule';
import { faultsFor, raise, wiresOf } from './exchanges';

export const streamBlockOrder = defineRule({
  id: 'stream-block-order',
  title: 'Stream events out of order',
  severity: 'error',
  when: 'A Messages stream has no `message_start`, opens a block while another is open, sends a delta to a closed block or one of another type, or goes on after its end. A Responses stream has no `response.created`, or sends a delta to an item that is not open. Pings and unknown events pass.',
  why: 'Clients throw, or file text under the wrong block, so the agent acts on a reply that the model did not give.',
  fix: 'Have the server or adapter send `message_start` first and close each block before it opens the next.',
  lacks: ({ trace }) =>
    trace.calls.some(({ exchange }) => exchange?.streamed && protocolOf(exchange.protocol).streamsBlocks)
      ? undefined
      : 'a raw Messages or Responses stream',
  check: (input) =>
    wiresOf(input).flatMap((wire) => raise(input, faultsFor('stream-block-order', wire), wire.choices) ?? []),
});
