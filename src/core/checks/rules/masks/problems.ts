import type { Problem, Trace } from '../../../trace/trace';

const WRONG_LENGTH = /^has [\d,]+ entr(y|ies) for /;

export const isMaskLength = ({ path, message }: Problem) =>
  /(^|\.)(loss_|completion_)?mask$/.test(path) && WRONG_LENGTH.test(message);

export const isLogprobCount = ({ path, message }: Problem) => /log_?probs$/.test(path) && WRONG_LENGTH.test(message);

/** A column that was left out only because its mask was. */
export const followsFromMask = (trace: Trace, { message, node }: Problem) =>
  message.startsWith('cannot be placed without') &&
  trace.problems.some((other) => other.node === node && isMaskLength(other));

export const describeProblem = ({ path, message }: Problem) => `${path} ${message}`.trim();

export const WRONG_COUNT = /^(logprobs(\.content)? has|completion_logprobs:? has shape|Logprobs were asked for)/;
export const WRONG_ROWS = /^routed_experts has [\d,.]+ rows?/;

/** Calls whose reply was kept out of the trace because one of its arrays had the wrong size. */
export const refusedCalls = ({ calls }: Trace, reasons: RegExp) =>
  calls.flatMap(({ exchange }, call) => {
    const reason = exchange?.refusal?.reason;
    return reason && reasons.test(reason) ? { call, message: `${reason} The reply was left out.`, tokens: 0 } : [];
  });
