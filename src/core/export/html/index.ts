import { reportOn } from '../../checks/explain';
import { toByteString, toUtf8 } from '../../support/bytes';
import { count } from '../../support/words';
import { templateNoteOf } from '../../template/recognise';
import type { Vocabulary } from '../../tokenizer/vocabulary';
import { hasTokens, type Trace, totalReward } from '../../trace/trace';
import type { Exporter } from '../exporter';
import { type Excerpt, type Listed, writeBlock, writeRollout } from './embedded';
import { redactName } from './redact';
import { shareableReport, shareableTrace, textHoldsKey } from './shareable';

/** The special tokens come along, since they tell the model's family and so the causes of forks. */
function excerptFor({ nodes }: Trace, vocabulary: Vocabulary): Excerpt {
  const ids = new Set(vocabulary.specials.keys());
  for (const { tokenIds, samplingMask, alternatives = [] } of nodes) {
    for (const id of tokenIds) ids.add(id);
    for (const id of samplingMask?.ids ?? []) ids.add(id);
    for (const alternative of alternatives.flat()) ids.add(alternative?.tokenId ?? -1);
  }
  return {
    size: vocabulary.size,
    isPartial: vocabulary.isPartial,
    note: JSON.stringify({ profile: templateNoteOf(vocabulary).profile }),
    entries: [...Int32Array.from(ids).sort()].flatMap((id) => {
      const bytes = vocabulary.bytesOf(id);
      return bytes ? [[id, toByteString(bytes), vocabulary.isSpecial(id)]] : [];
    }),
  };
}

/** The viewer, a block for each rollout, and then the list of them. */
export const exportHtml: Exporter = async function* (rollouts, { html, runName, note }) {
  if (!html) throw new Error('An HTML export needs its viewer.');
  const listed: Listed[] = [];
  const undecoded: string[] = [];
  for await (const { trace: whole, vocabulary, marks, tokenizer } of rollouts) {
    const report = reportOn(whole, vocabulary, await html.contextOf(whole.id, tokenizer));
    const trace = shareableTrace(whole);
    if (textHoldsKey(whole)) note(whole.id, 'a message holds what looks like a key, and messages are not changed');
    if (!vocabulary && whole.nodes.some((node) => node.tokenIds.length && !node.pieces)) undecoded.push(whole.id);
    if (!listed.length) yield toUtf8(await html.readViewer());
    const excerpt = vocabulary && hasTokens(trace) ? excerptFor(trace, vocabulary) : undefined;
    yield writeRollout({ trace, report: shareableReport(report, whole), excerpt });
    const { task, step } = trace.episode;
    listed.push({ id: trace.id, task, step, reward: totalReward(trace), marks });
  }
  const [first, ...others] = undecoded;
  if (first !== undefined) {
    const also = others.length ? `, as are those of ${count(others.length, 'other trace')}` : '';
    note(
      first,
      `no tokenizer that fits it was found, so its tokens are shown as ids${also}. Name one with --tokenizer`,
    );
  }
  // A run's name has the folders above it where two open runs would otherwise share one.
  const title = redactName(runName).split(/[/\\]/).at(-1) ?? '';
  if (listed.length) yield writeBlock('contents', { title, rollouts: listed, opening: html.opening });
};
