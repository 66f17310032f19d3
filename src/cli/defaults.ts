import { type Command, Option } from 'commander';
import type { Question } from '../core/compare/comparison';
import { type Effective, sourceName, withProbe, writeResolved, writeSource } from '../core/defaults/effective';
import { predict } from '../core/defaults/prediction';
import { engineOf } from '../core/engines';
import { probeBudget } from '../core/probe';
import type { ProbeResult } from '../core/probe/result';
import { chat, EDITABLE_PROTOCOLS } from '../core/protocols';
import { FIELDS, writeValue } from '../core/sampling/fields';
import type { JsonObject } from '../core/support/json';
import { count, errorText } from '../core/support/words';
import type { ProtocolId } from '../core/trace/exchange';
import { readJsonFile } from '../server/config';
import { chooseFolders } from '../server/folders';
import { measureSampling } from '../server/upstreams/measure';
import type { ProbeServices } from '../server/upstreams/probe-folder';
import type { Upstream } from '../server/upstreams/registry';
import { askSampling } from '../server/upstreams/sampling';
import { UsageError } from '../server/usage-error';
import { loadModelFile } from './model-file';
import { parseObject, withCommonOptions } from './options';
import { columns, print, printJson, showProgress, warn } from './terminal';
import { chooseUpstreams, type UpstreamOptions, withUpstreamOptions } from './upstream-options';

const PROTOCOL_IDS = EDITABLE_PROTOCOLS.map(({ id }) => id);

interface DefaultsOptions extends UpstreamOptions {
  predict?: string;
  probe?: boolean;
  model?: string;
  protocol: ProtocolId;
  dialect?: ProtocolId;
  request?: JsonObject;
  generationConfig?: string;
  json?: boolean;
}

export function addDefaults(program: Command): void {
  withUpstreamOptions(withCommonOptions(program.command('defaults')))
    .description('show the sampling values that servers really use')
    .argument('[upstream...]', 'more upstreams, as for --upstream')
    .addOption(
      new Option('--predict <file>', 'predict from a JSON file, with no server').conflicts([
        'upstream',
        'probe',
        'request',
      ]),
    )
    .option('--probe', 'measure the values by sending requests')
    .option('--model <name>', 'the model to ask about (default: the first listed)')
    .addOption(new Option('--protocol <protocol>', 'the protocol to ask about').choices(PROTOCOL_IDS).default(chat.id))
    .addOption(
      new Option('--dialect <protocol>', 'another name for --protocol').choices(PROTOCOL_IDS).conflicts('protocol'),
    )
    .option('--request <json>', 'fields to send, in place of an empty request', parseObject)
    .option(
      '--generation-config <path|hub-id>',
      "the model's generation_config.json, for servers that do not report it",
    )
    .option('--json', 'print one JSON object per upstream')
    .action((more: string[], _own: unknown, command: Command) => {
      const options: DefaultsOptions = command.optsWithGlobals();
      return defaults({ ...options, upstream: [...(options.upstream ?? []), ...more] });
    });
}

async function defaults(options: DefaultsOptions): Promise<void> {
  const show = (name: string, effective: Effective, probe?: ProbeResult) =>
    options.json ? printJson(describe(name, effective, probe)) : print(describeInWords(name, effective, probe));
  if (options.predict) {
    const { server, effective } = await readJsonFile(options.predict, predict);
    return show(server, effective);
  }

  const upstreams = await chooseUpstreams(options);
  if (!upstreams.length) throw new UsageError('Give --upstream URL, a config with upstreams, or --predict FILE.');
  const question: Question = {
    dialect: options.dialect ?? options.protocol,
    request: { model: options.model, messages: [{ role: 'user', content: 'Hello' }], ...options.request },
    modelFile: options.generationConfig ? await loadModelFile(options.generationConfig) : undefined,
  };
  const services = { dataFolder: chooseFolders(options.dataDir, process.env).data, warn };
  const silent: string[] = [];
  for (const upstream of upstreams) {
    try {
      const { effective } = await askSampling(services, upstream, question);
      const probe = options.probe ? await measure(services, upstream, question, effective) : undefined;
      await show(upstream.name, withProbe(effective, probe), probe);
    } catch (error) {
      warn(`${upstream.name}: ${errorText(error)}`);
      silent.push(upstream.name);
      // Output that is piped on must not read as if every server had answered.
      if (!options.json && upstreams.length > 1) await print(`${upstream.name}: no answer, so its values are unknown`);
    }
  }
  if (silent.length === upstreams.length) throw new UsageError('No upstream answered.');
}

function measure(
  services: ProbeServices,
  upstream: Upstream,
  question: Question,
  { engine, route }: Effective,
): Promise<ProbeResult> {
  const { requests, tokens } = probeBudget(engine, route);
  warn(`${upstream.name}: probing with at most ${count(requests, 'request')} and ${count(tokens, 'generated token')}.`);
  return measureSampling(services, upstream, question, {
    signal: new AbortController().signal,
    onProgress: (progress) => showProgress(`${progress.step}: ${count(progress.requests, 'request')}`),
  }).finally(() => showProgress(''));
}

/** The `--json` line. Its keys are a public contract: add, never rename. */
function describe(
  upstream: string,
  { engine, fields, templateKwargs, rejected, order, notes }: Effective,
  probe?: ProbeResult,
) {
  const described = FIELDS.map((name) => {
    const { value = null, source, evidence, sourceIsGuess, low, high, note, skipped, disputedBy } = fields[name];
    return [name, { value, source, evidence, sourceIsGuess, low, high, note, skipped, disputedBy }];
  });
  return {
    upstream,
    fields: Object.fromEntries(described),
    templateKwargs,
    rejected: rejected?.field ?? null,
    reason: rejected?.reason,
    engine,
    order,
    notes,
    probe,
  };
}

function describeInWords(
  name: string,
  { engine, gateway, route, fields, templateKwargs, rejected, order, notes }: Effective,
  probe?: ProbeResult,
) {
  const rows = FIELDS.map((field) => {
    const { evidence, beaten, note, skipped } = fields[field];
    const over = beaten
      .filter(({ value }) => value !== undefined)
      .map(
        (each) =>
          `${sourceName(each.source)} ${writeValue(field, each.value)}${each.ignored ? ` (${each.ignored})` : ''}`,
      );
    const remarks = [
      over.length > 0 && `over ${over.join(', ')}`,
      (evidence === 'unknown' || skipped || note?.startsWith('The probe')) && note,
    ];
    const known = evidence === 'unknown' ? ['', ''] : [writeSource(fields[field]), evidence];
    return ['', field, writeResolved(field, fields[field]), ...known, remarks.filter(Boolean).join('. ')];
  });
  const kwargs = Object.entries(templateKwargs).map(([key, { value, source }]) => [
    '',
    key,
    JSON.stringify(value),
    sourceName(source),
  ]);
  const remarks = [
    rejected && `Refused with HTTP 400: ${rejected.reason}`,
    order && `Sampler order: ${order.join(', ')}.`,
    probe && `Logprobs are ${probe.logprobs}.`,
    ...notes,
  ];
  return [
    `${name}: ${engineOf(engine, gateway).label}, ${route}`,
    ...columns([...rows, ...kwargs]),
    ...remarks.filter(Boolean).map((each) => `  ${each}`),
  ].join('\n');
}
