import { fileURLToPath } from 'node:url';
import { type Command, Option } from 'commander';
import type { Auditor, AuditRequest } from '../core/audit/auditor';
import { readConversation } from '../core/audit/conversation';
import type { CheckResult } from '../core/audit/result';
import type { JsonObject } from '../core/support/json';
import { byteSize, count, errorText } from '../core/support/words';
import { readJsonFile } from '../server/config';
import { Hub } from '../server/hub/hub';
import { loadTemplateSource, withTokenizerOf } from '../server/hub/template-source';
import { UsageError } from '../server/usage-error';
import { startWorker } from '../server/worker';
import { openSelection, type Selection, withSelectionOptions } from './open-run';
import { type CommonOptions, parseObject, withCommonOptions } from './options';
import { describeResults, jsonLine } from './template-report';
import { print, printJson, showProgress, warn } from './terminal';
import { openSelected } from './tokenizer-option';

interface Options extends CommonOptions, Selection {
  kwargs?: JsonObject;
  conversation?: string;
  run?: string;
  json?: boolean;
}

const FAILED = 1;
/** For one audit or one rollout. Each render is bounded too, but an audit makes hundreds. */
const MOST_SECONDS = 60;

export function addTemplate(program: Command): void {
  withSelectionOptions(withCommonOptions(program.command('template')))
    .description('audit a chat template before training')
    .argument('<template>', "a model's folder, a Hugging Face id, or a .jinja file")
    .option('--kwargs <json>', 'chat_template_kwargs for every render', parseObject)
    .option('--conversation <file>', 'audit this Chat request or list of messages, not the scripted ones')
    .addOption(
      new Option('--run <path>', "show where a run's prompt ids differ from the template's").conflicts('conversation'),
    )
    .option('--json', 'print one JSON object per check and scenario')
    .action((name: string, _own: unknown, command: Command) => audit(name, command.optsWithGlobals()));
}

function startAuditor(name: string) {
  const { remote, calls, stop } = startWorker<Auditor>(
    fileURLToPath(new URL('template-worker.js', import.meta.url)),
    (cause) => cause,
    { resourceLimits: { maxOldGenerationSizeMb: 2048 } },
  );
  async function call<T>(ask: (auditor: typeof remote) => Promise<T>): Promise<T> {
    const timer = setTimeout(
      () => calls.fail(new Error(`it was stopped after ${MOST_SECONDS} s`)),
      MOST_SECONDS * 1000,
    );
    try {
      return await ask(remote);
    } catch (error) {
      throw new UsageError(`${name}: ${errorText(error)}.`);
    } finally {
      clearTimeout(timer);
    }
  }
  return { call, stop };
}

type Call = ReturnType<typeof startAuditor>['call'];

async function compareRun(call: Call, request: AuditRequest, path: string, options: Options): Promise<CheckResult[]> {
  const { run, ids } = await openSelection(path, options);
  const results: CheckResult[] = [];
  let done = 0;
  for await (const opened of await openSelected(run, ids, options)) {
    showProgress(`Comparing: ${count(ids.length - done++, 'rollout')} to go`);
    if ('trace' in opened) {
      const table = request.tokenizer === undefined ? opened.vocabulary?.table : undefined;
      results.push(...(await call((auditor) => auditor.compareRollout(request, opened.trace, table))));
    } else warn(opened.error);
  }
  showProgress('');
  return results;
}

async function audit(name: string, options: Options): Promise<void> {
  if (!options.run && (options.trace || options.filter)) throw new UsageError('--trace and --filter need --run.');
  const conversation = options.conversation && (await readJsonFile(options.conversation, readConversation));
  const hub = new Hub(process.env);
  const onProgress = (received: number) => showProgress(`Downloading: ${byteSize(received)}`);
  let source = await loadTemplateSource(name, hub, onProgress);
  if (options.tokenizer) source = await withTokenizerOf(source, options.tokenizer, hub, onProgress);
  showProgress('');

  const { files, tokenizer } = source;
  const request = { files, kwargs: options.kwargs, tokenizer: tokenizer === undefined ? undefined : 'own' };
  const { call, stop } = startAuditor(name);
  let results: CheckResult[];
  try {
    if (tokenizer !== undefined) await call((auditor) => auditor.loadTokenizer('own', tokenizer));
    if (options.run) results = await compareRun(call, request, options.run, options);
    else if (conversation) ({ results } = await call((auditor) => auditor.auditConversation(request, conversation)));
    else ({ results } = await call((auditor) => auditor.audit(request)));
  } finally {
    await stop();
  }

  if (options.json) for (const result of results) await printJson(jsonLine(result));
  else {
    const what = options.run ?? options.conversation ?? 'scripted conversations';
    const on =
      tokenizer === undefined ? 'on text, as there is no tokenizer.json (give one with --tokenizer)' : 'on ids';
    await print(
      [`${files.origin}: ${what}, ${on}`, '', ...describeResults(results, options.run ? 'rollout' : 'check')].join(
        '\n',
      ),
    );
  }
  if (results.some(({ result }) => result === 'fail')) process.exitCode = FAILED;
}
