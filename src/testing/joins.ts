import { checkTrace } from '../core/checks/check';
import { toUtf8 } from '../core/support/bytes';
import { markerPattern, markersIn, turnOf } from '../core/template/profile';
import { Vocabulary } from '../core/tokenizer/vocabulary';
import { read } from './fixtures';

const UNIT = new RegExp(`(${markerPattern().source})| ?\\w+|[\\s\\S]`, 'g');

/** A trainer's row from its texts, which are untrained and sampled by turns, with a vocabulary made to fit. */
export function rowOf(parts, fields = {}, unused = []) {
  const pieces = [...new Set([...parts, ...unused].flatMap((text) => text.match(UNIT) ?? []))];
  const vocabulary = Vocabulary.fromEntries(
    pieces.map((piece) => ({ bytes: toUtf8(piece), special: markersIn(piece)[0] === piece })),
  );
  const ids = parts.map((text) => (text.match(UNIT) ?? []).map((piece) => pieces.indexOf(piece)));
  const mask = ids.flatMap((own, position) => own.map(() => position % 2));
  const logprobs = mask.filter(Boolean).map((_, position) => -0.1 - (position % 7) / 10);
  const [trace] = read({ token_ids: ids.flat(), mask, logprobs, finish_reason: 'stop', ...fields }).traces;
  return { trace, vocabulary };
}

/** The errors and warnings of a row. Without `profile`, the table of families is used. */
export function faultsOf(parts, profile, healthy = []) {
  const { trace, vocabulary } = rowOf(parts, {}, healthy);
  const { findings, notChecked } = checkTrace(trace, { vocabulary: vocabulary.withNote(JSON.stringify({ profile })) });
  return { findings: findings.filter(({ severity }) => severity !== 'info'), notChecked };
}

/** By name, a healthy row with one join broken in each way that its family allows. `parts` has two replies or more. */
export function brokenJoins(parts, profile) {
  const [reply, join] = parts.slice(-3);
  const [user, assistant] = [turnOf(profile, 'user'), turnOf(profile, 'assistant')];
  const stop = markersIn(reply).at(-1);
  const separator = /^\s*/.exec(join)[0];
  const header = join.lastIndexOf(assistant.open);
  const changed = (text, sampled = reply) => [...parts.slice(0, -3), sampled, text, parts.at(-1)];
  const unstopped = reply.slice(0, reply.lastIndexOf(stop));
  const broken = {
    'stop doubled': changed(stop + join),
    'stop missing': changed(join, unstopped),
    'separator wrong': changed(separator ? join.trimStart() : `\n${join}`),
    'start token again': profile.bos && changed(separator + profile.bos + join.trimStart()),
    'user header missing': join.includes(user.open) && changed(join.replace(user.open, '')),
    'user header doubled': join.includes(user.open) && changed(join.replace(user.open, user.open + user.open)),
    'user closer missing': user.close && changed(join.replace(user.close, '')),
    'user closer doubled': user.close && changed(join.replace(user.close, user.close + user.close)),
    'reply header missing': assistant.open && changed(join.slice(0, header)),
    'reply header doubled': assistant.open && changed(join.slice(0, header) + assistant.open + join.slice(header)),
    'reply header wrong': assistant.open && changed(join.slice(0, header) + user.open),
  };
  return Object.entries(broken).filter(([, each]) => each);
}
