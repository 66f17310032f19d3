import { checkSteps, checkTrace } from '../core/checks/check';
import { qwen3, read } from './fixtures';

/** Every rule's findings for a trace, with Qwen3's vocabulary unless `model` says otherwise. */
export const findingsIn = (trace, model = {}, settings = {}) =>
  checkTrace(trace, { vocabulary: qwen3(), ...model }, settings).findings;

/** The findings of every rule, those over groups and steps included, for verifiers episodes. */
export function findingsInRun(episodes, model = {}, settings = {}) {
  const traces = episodes.flatMap((episode) => read(episode).traces);
  const checked = traces.map((trace) => checkTrace(trace, { vocabulary: qwen3(), ...model }, settings));
  const rollouts = checked.map(({ facts }, each) => ({
    facts,
    step: traces[each].episode.step,
    group: traces[each].episode.group,
  }));
  return [...checked.flatMap(({ findings }) => findings), ...checkSteps(rollouts, settings).findings];
}

export const rulesOf = (findings) => findings.map(({ rule }) => rule);
