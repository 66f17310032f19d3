import type { Fault } from '../trace/exchange';

export type { Fault };

const SEVERITIES = {
  'stream-block-order': 'error',
  'stream-unterminated': 'error',
  'stream-tokens-missing': 'error',
  'stream-tool-delta': 'error',
  'stream-differs': 'error',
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
} as const satisfies Record<string, Fault['severity']>;

export type FaultRule = keyof typeof SEVERITIES;
export const FAULT_RULES = Object.keys(SEVERITIES) as FaultRule[];

/** Keeps one fault for each rule, since a server that errs once usually does so in every frame. */
export class FaultLog {
  readonly faults: Fault[] = [];
  /** The frame being read. */
  frame = 0;

  add(rule: FaultRule, message: string, frame = this.frame): void {
    const known = this.faults.find((fault) => fault.rule === rule);
    if (known) known.occurrences++;
    else this.faults.push({ rule, severity: SEVERITIES[rule], frame, message, occurrences: 1 });
  }
}

export const END_OF_TURN_MARKERS = [
  '<|im_end|>',
  '<|eot_id|>',
  '<|eom_id|>',
  '<|endoftext|>',
  '<|end_of_text|>',
  '<|end|>',
  '<|return|>',
  '<end_of_turn>',
  '<｜end▁of▁sentence｜>',
];

/** A marker in the middle of a reply may be the model writing about it; only one at the end has leaked. */
export function checkForLeak(text: string, faults: FaultLog, frame: number): void {
  const marker = END_OF_TURN_MARKERS.find((each) => text.trimEnd().endsWith(each));
  if (marker) faults.add('special-token-leak', `The end-of-turn marker ${marker} is in the reply's text.`, frame);
}
