import { type Command, Option } from 'commander';
import { rankOf } from '../core/checks/explain';
import { type NotChecked, summariseNotChecked } from '../core/checks/not-checked';
import { SEVERITIES, type Severity } from '../core/checks/rule';
import { openTraces } from '../core/runs/open-trace';
import type { RunIndex } from '../core/runs/run-index';
import { summariseSkipped } from '../core/runs/run-source';
import { valuesIn } from '../core/sampling/rules';
import { count, integer } from '../core/support/words';
import { adviseOnIds } from '../core/trace/missing-ids';
import { checkRun } from '../server/checks/check-run';
import { CHECK_WORKER } from '../server/checks/threads';
import { readConfig } from '../server/config';
import { chooseFolders } from '../server/folders';
import { RunIds } from '../server/runs/run-ids';
import { UsageError } from '../server/usage-error';
import { describeMismatch, describeNotChecked, Summary } from './check-report';
import { loadModelFile } from './model-file';
import { openSelection, type Selection, withSelectionOptions } from './open-run';
import { type CommonOptions, withCommonOptions, workspaceOf } from './options';
import { print, printJson, showProgress, warn } from './terminal';
import { loadNamedTokenizer } from './tokenizer-option';

interface Options extends CommonOptions, Selection {
  failOn: Severity | 'never';
  generationConfig?: string;
  linkBase: string;
  notChecked?: boolean;
  json?: boolean;
}

const FAILED = 1;
const INCOMPLETE = 2;
const ROLLOUTS_ADVISED_ON = 20;
/** A log that is not a terminal gets a line this often, so that a long check does not look hung. */
const LOG_INTERVAL_MS = 15_000;

export function addCheck(program: Command): void {
  withSelectionOptions(withCommonOptions(program.command('check')))
    .description('find what is wrong with a run')
    .argument('<path>', 'a trace file or run folder')
    .addOption(
      new Option('--fail-on <severity>', 'exit with 1 for a finding of this severity or worse')
        .choices([...SEVERITIES.toReversed(), 'never'])
        .default('error'),
    )
    .option('--generation-config <path|hub-id>', "the model's generation_config.json, to find defaults that applied")
    .option('--link-base <url>', 'where the run is served, for the links', 'http://127.0.0.1:7450')
    .option('--not-checked', 'list the rules that lacked an input, and how to supply each')
    .option('--json', 'print one JSON object per finding')
    .action((path: string, _own: unknown, command: Command) => check(path, command.optsWithGlobals()));
}

/** A run's rollouts nearly always lack ids for one reason, so only its first few are read again. */
async function adviseOnRun(run: RunIndex, ids: string[], notChecked: NotChecked[]): Promise<string[]> {
  if (!notChecked.some(({ lacks }) => /^(token|prompt) ids$/.test(lacks))) return [];
  for await (const opened of openTraces(run, await run.info(), ids.slice(0, ROLLOUTS_ADVISED_ON))) {
    const advice = 'trace' in opened && adviseOnIds(opened.trace);
    if (advice) return [`Ids are missing. ${advice}`];
  }
  return [];
}

async function check(path: string, options: Options): Promise<void> {
  const { tokenizer, generationConfig, failOn } = options;
  const workspace = workspaceOf(options);
  const settings = (await readConfig(options.config)).checks ?? {};
  if (tokenizer) await loadNamedTokenizer(tokenizer, workspace);
  const defaults = generationConfig
    ? { values: valuesIn(await loadModelFile(generationConfig)), from: generationConfig }
    : undefined;
  const { run, ids } = await openSelection(path, options);

  const summary = new Summary();
  let logged = performance.now();
  const checker = { ...workspace, settings, tokenizer, defaults };
  let unreadable = 0;
  const { checked, notChecked, diagnoses } = await checkRun(run, ids, checker, CHECK_WORKER, {
    onUnreadable(cause) {
      unreadable++;
      warn(cause);
    },
    async onFinding({ also = [], ...finding }, step) {
      summary.add(finding, step, also);
      // The first six keys are a public contract: add, never rename.
      const {
        rule,
        severity,
        trace,
        node = null,
        offset = null,
        message,
        tokens,
        frame = null,
        cause = null,
      } = finding;
      if (options.json)
        await printJson({
          rule,
          severity,
          trace,
          node,
          offset,
          message,
          tokens,
          frame,
          step: step ?? null,
          also,
          cause,
        });
    },
    onProgress(done, total) {
      if (performance.now() - logged < (process.stderr.isTTY ? 100 : LOG_INTERVAL_MS)) return;
      logged = performance.now();
      (process.stderr.isTTY ? showProgress : warn)(`Checked ${integer(done)} of ${count(total, 'rollout')}`);
    },
  });
  showProgress('');
  if (!checked) throw new UsageError(`${path}: nothing readable was found.`);

  const { skipped, skippedCount } = await run.info();
  const missed = summariseSkipped({ skipped, skippedCount: skippedCount + unreadable });
  const gaps: string[] = [];
  if (options.notChecked)
    gaps.push(...describeNotChecked(notChecked, checked), ...(await adviseOnRun(run, ids, notChecked)));
  else if (notChecked.length) gaps.push(`${summariseNotChecked(notChecked)} See --not-checked.`);
  if (missed) gaps.push(`Not checked: ${missed}.`);
  const rest = [...describeMismatch(diagnoses), ...gaps, summary.verdict(checked)].join('\n');
  if (options.json) warn(rest);
  else {
    const runId = await new RunIds(chooseFolders(options.dataDir, workspace.env).data).ofPath(path);
    await print([...summary.describe(options.linkBase, runId), rest].join('\n'));
  }
  if (failOn === 'never') return;
  if (summary.worst >= rankOf({ severity: failOn })) process.exitCode = FAILED;
  else if (unreadable || skipped.some(({ isUnread }) => isUnread)) process.exitCode = INCOMPLETE;
}
