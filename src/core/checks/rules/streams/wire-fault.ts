import { defineRule } from '../../rule';
import { faultsFor, lacksResponse, raise, wiresOf } from './exchanges';

export const wireFault = defineRule({
  id: 'wire-fault',
  title: 'Other protocol faults',
  severity: 'error',
  when: 'A response has one of the faults in [Stream faults](stream-faults.md) that no other rule reports. Each keeps the severity given there.',
  why: 'Clients differ in what they forgive, so a harness may throw, or lose part of the reply without a word.',
  fix: 'Open the frame, and correct the server or the adapter that wrote it.',
  lacks: lacksResponse,
  *check(input) {
    for (const wire of wiresOf(input))
      for (const fault of faultsFor('wire-fault', wire)) {
        const raised = raise(input, [fault], wire.choices);
        // The milder faults leave the tokens as they were sampled.
        const tokens = fault.severity === 'error' ? raised?.tokens : 0;
        if (raised) yield { ...raised, message: `${fault.rule}: ${raised.message}`, tokens: tokens ?? 0 };
      }
  },
});
