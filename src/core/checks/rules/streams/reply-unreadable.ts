import { defineRule } from '../../rule';
import { WRONG_COUNT, WRONG_ROWS } from '../masks/problems';
import { lacksResponse, wiresOf } from './exchanges';

/** The errors that reading a response gives, as against those that a server or a connection does. */
const UNREADABLE = ['MalformedResponse', 'BodyTooLarge', 'EventTooLarge'];

export const replyUnreadable = defineRule({
  id: 'reply-unreadable',
  title: 'Reply could not be read',
  severity: 'error',
  when: "A response that claims success is not JSON, does not have its protocol's shape, is too large, or has token data that contradicts itself. A call that the server openly refused passes.",
  why: 'No other rule has seen this reply, and a client may have failed on it too.',
  fix: 'Open the call and read the response. A gateway may have answered in place of the model, or in a protocol that is not supported.',
  lacks: lacksResponse,
  *check(input) {
    for (const { exchange, choices } of wiresOf(input)) {
      const { error, refusal, frames } = exchange;
      const place = { call: choices[0]?.position, frame: frames.length ? frames.length - 1 : undefined, tokens: 0 };
      if (error && UNREADABLE.includes(error.type)) yield { ...place, message: error.message };
      else if (refusal && ![WRONG_COUNT, WRONG_ROWS].some((owned) => owned.test(refusal.reason)))
        yield { ...place, message: `${refusal.reason} The reply was left out.` };
    }
  },
});
