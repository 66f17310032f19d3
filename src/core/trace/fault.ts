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
  'finish-reason-repeated': 'error',
  'data-after-end': 'warning',
  'id-changed': 'warning',
  'done-missing': 'warning',
  'done-in-messages-stream': 'warning',
  'event-name-mismatch': 'warning',
  'usage-missing': 'warning',
  'logprobs-missing': 'warning',
  'logprobs-refused': 'warning',
  'partial-character-token-dropped': 'warning',
  'token-bytes-lossy': 'warning',
  'token-text-garbled': 'warning',
  'top-logprobs-repeated': 'warning',
  'role-missing': 'warning',
  'output-index-missing': 'warning',
  'sequence-number-skipped': 'warning',
  'tool-index-missing': 'warning',
  'tool-name-blanked': 'warning',
  'finish-reason-mismatch': 'warning',
  'message-start-incomplete': 'warning',
  'stop-sequence-key-missing': 'warning',
  'stop-sequence-unreported': 'warning',
  'thinking-ignored': 'warning',
  'input-tokens-zero': 'warning',
  'special-token-leak': 'warning',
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
