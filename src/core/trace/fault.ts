/** An error leaves a reply or its tokens wrong. A warning may, or breaks a common client. The rest is dialect. */
export const FAULT_SEVERITIES = {
  'stream-block-order': 'error',
  'stream-unterminated': 'error',
  'stream-tokens-missing': 'error',
  'stream-tool-delta': 'error',
  'stream-differs': 'error',
  'deltas-differ': 'error',
  'stream-answered-with-json': 'error',
  'error-in-200': 'error',
  'error-field-nonstandard': 'error',
  'error-frame-not-json': 'error',
  'frame-malformed': 'error',
  'end-unconfirmed': 'warning',
  'finish-reason-changed': 'warning',
  'data-after-end': 'warning',
  'event-name-mismatch': 'warning',
  'logprobs-missing': 'warning',
  'logprobs-refused': 'warning',
  'partial-character-token-dropped': 'warning',
  'token-bytes-lossy': 'warning',
  'token-text-garbled': 'warning',
  'top-logprobs-repeated': 'warning',
  'role-missing': 'warning',
  'output-index-missing': 'warning',
  'tool-index-missing': 'warning',
  'finish-reason-mismatch': 'warning',
  'message-start-incomplete': 'warning',
  'stop-sequence-unreported': 'warning',
  'thinking-ignored': 'warning',
  'special-token-leak': 'warning',
  'finish-reason-missing': 'info',
  'finish-reason-repeated': 'info',
  'id-changed': 'info',
  'done-missing': 'info',
  'done-in-messages-stream': 'info',
  'usage-missing': 'info',
  'sequence-number-skipped': 'info',
  'tool-name-blanked': 'info',
  'stop-sequence-key-missing': 'info',
  'input-tokens-zero': 'info',
  'alternatives-collapsed': 'info',
  'logprobs-outside-content': 'info',
  'reasoning-field-renamed': 'info',
} as const satisfies Record<string, 'error' | 'warning' | 'info'>;

export type FaultRule = keyof typeof FAULT_SEVERITIES;

/** A way in which a reply breaks its protocol or loses information. */
export interface Fault {
  rule: FaultRule;
  severity: (typeof FAULT_SEVERITIES)[FaultRule];
  /** The first frame that shows it, from 0. */
  frame: number;
  message: string;
  occurrences: number;
}
