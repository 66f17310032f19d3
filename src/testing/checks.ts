import { examineRun, examineTrace } from '../core/checks/examine';
import { qwen3, read } from './fixtures';

/** Every rule's findings for a trace, with Qwen3's vocabulary unless `surroundings` says otherwise. */
export const findingsIn = (trace, surroundings = {}, settings = {}) =>
  examineTrace(trace, { vocabulary: qwen3(), ...surroundings }, settings).findings;

/** The findings of every rule, those over groups and steps included, for verifiers episodes. */
export function findingsInRun(episodes, surroundings = {}, settings = {}) {
  const traces = episodes.flatMap((episode) => read(episode).traces);
  const examined = traces.map((trace) => examineTrace(trace, { vocabulary: qwen3(), ...surroundings }, settings));
  const placed = examined.map(({ facts }, each) => ({
    facts,
    step: traces[each].episode.step,
    group: traces[each].episode.group,
  }));
  return [...examined.flatMap(({ findings }) => findings), ...examineRun(placed, settings).findings];
}

export const rulesOf = (findings) => findings.map(({ rule }) => rule);
