import { checkSteps, checkTrace } from '../core/checks/check';
import { vocabularyIfFits } from '../core/text/fit';
import { qwen3, read } from './fixtures';

function check(trace, { vocabulary, ...model }, settings) {
  return checkTrace(trace, { ...model, vocabulary: vocabularyIfFits(trace, vocabulary) }, settings);
}

/** Every rule's findings for a trace, with Qwen3's vocabulary unless `model` says otherwise. */
export const findingsIn = (trace, model = {}, settings = {}) =>
  check(trace, { vocabulary: qwen3(), ...model }, settings).findings;

/** The findings of every rule, those over groups and steps included, for verifiers episodes. */
export function findingsInRun(episodes, model = {}, settings = {}) {
  const traces = episodes.flatMap((episode) => read(episode).traces);
  const checked = traces.map((trace) => check(trace, { vocabulary: qwen3(), ...model }, settings));
  return [...checked.flatMap(({ findings }) => findings), ...checkSteps(checked, settings).findings];
}

export const rulesOf = (findings) => findings.map(({ rule }) => rule);
