import { differenceOf } from './encoder';
import type { Verdict } from './result';
import type { Conversation, ScenarioName } from './scenarios';
import type { View } from './subject';

export interface Check {
  name: string;
  /** It runs once on each. With none, it asks about the template as a whole. */
  scenarios?: ScenarioName[];
  /** It runs with thinking on and again with it off. */
  inEachMode?: boolean;
  /** What it costs that the template raises on the conversation. Without this the check is skipped, as another says so. */
  ifRefused?: Pick<Verdict, 'cost' | 'fix'>;
  /** Undefined if the conversation has nothing to ask this of. */
  run(view: View, conversation: Conversation): Verdict | undefined;
}

type Labelled = [label: string, text: string];

export function textDifference({ subject }: View, [leftLabel, left]: Labelled, [rightLabel, right]: Labelled) {
  const ids = [subject.encode(left), subject.encode(right)] as const;
  return differenceOf(subject.encoder, [leftLabel, ids[0]], [rightLabel, ids[1]]);
}

export const occurrences = (text: string, part: string) => text.split(part).length - 1;
