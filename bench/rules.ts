import { checkTrace } from '../src/core/checks/check';
import { importRecord } from '../src/core/formats';
import { qwen3 } from '../src/testing/fixtures';
import { makeEpisode, makeNode } from '../src/testing/generate';
import { medianOf, report } from './report';
import { sized } from './size';

const [IM_START, IM_END, TOOL_CALL, TOOL_CALL_END, THINK] = [151644, 151645, 151657, 151658, 151667];
const SHORT = sized(8000, 200);
const GROWTH = 8;

function replyOf(length, idAt, logprob = -1) {
  const reply = makeNode(0, 'assistant', length);
  reply.token_ids = reply.token_ids.map((id, offset) => (offset < 3 ? id : idAt(offset)));
  reply.logprobs.fill(logprob);
  reply.message.content = Buffer.from(qwen3().decode(reply.token_ids.slice(3))).toString();
  return makeEpisode('rollout', [makeNode(undefined, 'user', 20), reply]);
}

/** Turns of ten tokens. `parentOf` takes the number of nodes so far. */
function turnsOf(length, parentOf) {
  const nodes = [makeNode(undefined, 'system', 10)];
  while (nodes.length < length / 10) {
    nodes.push(makeNode(parentOf(nodes.length), 'user', 10));
    nodes.push(makeNode(nodes.length - 1, 'assistant', 10));
  }
  return makeEpisode('rollout', nodes);
}

function rowOf(length, idAt) {
  const column = (valueAt) => Array.from({ length }, (_, offset) => valueAt(offset));
  return { token_ids: column(idAt), mask: column((offset) => offset % 2), logprobs: column(() => -1) };
}

const ROLLOUTS = {
  'one token, repeated': (length) => replyOf(length, () => 500),
  'loops that break off early': (length) => replyOf(length, (offset) => (offset % 150 ? 500 : 1000 + offset)),
  'only stop tokens': (length) => replyOf(length, () => IM_END),
  'a stop as every other token': (length) => replyOf(length, (offset) => (offset % 2 ? IM_END : 500)),
  'only turn openers': (length) => replyOf(length, () => IM_START),
  'reasoning that never closes': (length) => replyOf(length, () => THINK),
  'calls that never close': (length) => replyOf(length, () => TOOL_CALL),
  'only empty calls': (length) => replyOf(length, (offset) => (offset % 2 ? TOOL_CALL : TOOL_CALL_END)),
  'only spaces, all unlikely': (length) => replyOf(length, () => 220, -20),
  'only placeholder logprobs': (length) => replyOf(length, (offset) => offset, -9999),
  'a mask that flips at each token': (length) => rowOf(length, (offset) => (offset % 4 ? 500 : IM_END)),
  'many tiny turns': (length) => turnsOf(length, (nodes) => nodes - 1),
  'many branches from the root': (length) => turnsOf(length, () => 0),
  'a branch at every turn': (length) => turnsOf(length, (nodes) => nodes - (nodes % 4 === 3 ? 3 : 1)),
};

/** Processor time for each token, in the mean of `times` checks. Traces cache what is derived, so each gets its own. */
function timePerToken(rolloutOf, length, times) {
  const bytes = Buffer.from(JSON.stringify(rolloutOf(length)));
  const traces = Array.from({ length: times }, () => importRecord(bytes, 'rollout').traces[0]);
  const start = process.cpuUsage();
  for (const trace of traces) checkTrace(trace, { vocabulary: qwen3() });
  const { user, system } = process.cpuUsage(start);
  return (user + system) / (length * times);
}

/** A rule whose time is quadratic gives 8. */
export async function rules() {
  for (const [name, rolloutOf] of Object.entries(ROLLOUTS)) {
    timePerToken(rolloutOf, SHORT, GROWTH);
    const growth = () => timePerToken(rolloutOf, SHORT * GROWTH, 1) / timePerToken(rolloutOf, SHORT, GROWTH);
    report(`Rules, per token at ${GROWTH}× the length: ${name}`, await medianOf(3, growth), '×', { atMost: 3 });
  }
}
