import type { Rule } from '../../rule';
import { replyUnreadable } from './reply-unreadable';
import { streamBlockOrder } from './stream-block-order';
import { streamDiffers } from './stream-differs';
import { streamTokensMissing } from './stream-tokens-missing';
import { streamToolDelta } from './stream-tool-delta';
import { streamUnterminated } from './stream-unterminated';
import { tokenBytesLossy } from './token-bytes-lossy';
import { wireFault } from './wire-fault';

export const STREAM_RULES: Rule[] = [
  replyUnreadable,
  streamBlockOrder,
  streamUnterminated,
  streamTokensMissing,
  streamToolDelta,
  streamDiffers,
  tokenBytesLossy,
  wireFault,
];
