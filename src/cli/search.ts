import type { Command } from 'commander';
import { whyNotDecoded } from '../core/runs/search';
import { toUtf8 } from '../core/support/bytes';
import { at } from '../core/support/lists';
import { count } from '../core/support/words';
import { findInTrace, idsInQuery } from '../core/text/find';
import { inlineLabel } from '../core/text/glyphs';
import { UsageError } from '../server/usage-error';
import { openSelection, type Selection, withSelectionOptions } from './open-run';
import { type CommonOptions, withCommonOptions } from './options';
import { print, printJson, warn } from './terminal';
import { openSelected } from './tokenizer-option';

interface Options extends CommonOptions, Selection {
  json?: boolean;
}

export function addSearch(program: Command): void {
  withSelectionOptions(withCommonOptions(program.command('search')))
    .description('find text or ids in every message of a run')
    .argument('<path>', 'a trace file or run folder')
    .argument('<text>', 'text in any case, or ids written as "#151645 198"')
    .option('--json', 'print one JSON object per match')
    .action((path: string, text: string, _own: unknown, command: Command) =>
      search(path, text, command.optsWithGlobals()),
    );
}

const onOneLine = (text: string) => inlineLabel(toUtf8(text), false);

async function search(path: string, query: string, options: Options): Promise<void> {
  if (!query) throw new UsageError('Give some text to search for.');
  const { run, ids } = await openSelection(path, options);
  const totals = { matches: 0, rollouts: 0, unreadable: 0 };
  const doubts = new Map<string, number>();
  for await (const opened of await openSelected(run, ids, options)) {
    if ('error' in opened) {
      totals.unreadable++;
      warn(opened.error);
      continue;
    }
    const { trace, vocabulary } = opened;
    const doubt = idsInQuery(query) ? undefined : whyNotDecoded(opened);
    if (doubt) doubts.set(doubt, (doubts.get(doubt) ?? 0) + 1);
    const matches = findInTrace(trace, query, vocabulary);
    totals.matches += matches.length;
    totals.rollouts += Math.sign(matches.length);
    for (const { node, offset = null, excerpt } of matches) {
      const { before, match: text, after } = excerpt();
      const { role } = at(trace.nodes, node).message;
      const place = `${trace.id}  node ${node}${offset === null ? '' : `, token ${offset}`}  ${role}`;
      // These keys are a public contract: add, never rename.
      await (options.json
        ? printJson({ trace: trace.id, node, offset, text, before, after, role, step: trace.episode.step ?? null })
        : print(`${place}  ${onOneLine(`${before}«${text}»${after}`)}`));
    }
  }
  if (totals.unreadable === ids.length) throw new UsageError(`${path}: nothing readable was found.`);
  for (const [doubt, rollouts] of doubts) warn(`In ${count(rollouts, 'rollout')}, ${doubt}.`);
  const searched = count(ids.length - totals.unreadable, 'rollout');
  warn(
    totals.matches
      ? `${count(totals.matches, 'match', 'matches')}, in ${totals.rollouts} of ${searched}.`
      : `No match in ${doubts.size ? `what could be read of ${searched}` : searched}.`,
  );
}
