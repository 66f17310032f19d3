import { END_OF_TURN_MARKERS } from '../template/recognise';
import { FAULT_SEVERITIES, type Fault, type FaultRule } from '../trace/fault';

/** Keeps one fault for each rule, since a server that errs once usually does so in every frame. */
export class FaultLog {
  readonly faults: Fault[] = [];
  /** The frame being read. */
  frame = 0;

  add(rule: FaultRule, message: string, frame = this.frame): void {
    const known = this.faults.find((fault) => fault.rule === rule);
    if (known) known.occurrences++;
    else this.faults.push({ rule, severity: FAULT_SEVERITIES[rule], frame, message, occurrences: 1 });
  }
}

/** A marker in the middle of a reply may be the model writing about it; only one at the end has leaked. */
export function checkForLeak(text: string, faults: FaultLog, frame: number): void {
  const marker = END_OF_TURN_MARKERS.find((each) => text.trimEnd().endsWith(each));
  if (marker) faults.add('special-token-leak', `The end-of-turn marker ${marker} is in the reply's text.`, frame);
}
