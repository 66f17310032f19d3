import { defineRule } from '../../rule';
import { choicesShowing, faultsFor, lacksStream, raise, spoilAll, wiresOf } from './exchanges';

export const streamUnterminated = defineRule({
  id: 'stream-unterminated',
  title: 'Stream ended early',
  severity: 'error',
  when: 'A stream with status 200 ends in an error frame, or before its finish reason or `message_stop`. If only `[DONE]` is absent, or only the finish reason, it is a note; a warning if no closing usage confirms that the reply ended. A client that hangs up raises nothing.',
  why: 'Half a reply looks like a whole one, and is scored and trained as if the model had chosen to stop there.',
  fix: 'Fail or retry a call whose stream was cut, and look in the server log for the cause.',
  spoils: true,
  lacks: lacksStream,
  *check(input) {
    for (const wire of wiresOf(input)) {
      const choices = choicesShowing(wire, (call) => !call.finishReason);
      const raised = raise(input, faultsFor('stream-unterminated', wire), choices);
      if (raised?.severity === 'error') spoilAll(input, choices);
      if (raised) yield raised.severity === 'error' ? raised : { ...raised, tokens: 0 };
    }
  },
});
