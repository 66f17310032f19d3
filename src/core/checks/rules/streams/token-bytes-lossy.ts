import { findBytes } from '../../../support/bytes';
import { sum } from '../../../support/lists';
import { REPLACEMENT } from '../../../tokenizer/vocabulary';
import type { TraceNode } from '../../../trace/node';
import { defineRule } from '../../rule';
import { choicesShowing, faultsFor, lacksResponse, nodeOf, raise, wiresOf } from './exchanges';

const lossyOffsets = (node: TraceNode | undefined) =>
  node?.pieces?.flatMap((piece, offset) => (piece && findBytes(piece, REPLACEMENT, 0) >= 0 ? offset : [])) ?? [];

export const tokenBytesLossy = defineRule({
  id: 'token-bytes-lossy',
  title: 'Token bytes replaced',
  severity: 'warning',
  when: "A logprob entry gives the bytes of U+FFFD, and the reply's text has no such character. Entries with the true bytes of part of a character pass.",
  why: 'Code that rebuilds text or ids from these entries gets other tokens than were sampled.',
  fix: 'Ask for token ids, and work from those.',
  lacks: (input) =>
    lacksResponse(input) ?? (input.replies.some(({ node }) => node.pieces) ? undefined : 'logprob entries'),
  *check(input) {
    for (const wire of wiresOf(input)) {
      const faults = faultsFor('token-bytes-lossy', wire);
      if (!faults.length) continue;
      const choices = choicesShowing(wire, (call) => lossyOffsets(nodeOf(input, call)).length);
      const raised = raise(input, faults, choices);
      if (!raised) continue;
      const tokens = sum(choices, ({ call }) =>
        sum(lossyOffsets(nodeOf(input, call)), (offset) => input.trained(call.node ?? 0, offset, offset + 1)),
      );
      yield { ...raised, offset: lossyOffsets(nodeOf(input, raised))[0], tokens };
    }
  },
});
