import { engineOf } from '../engines';
import type { Engine, Report } from '../engines/engine';
import { FIELDS, NEUTRAL, type SamplingField, sameValue } from '../sampling/fields';
import type { Launch, LaunchSwitch, Route, SamplingFile } from '../sampling/launch';
import { type Condition, givenIn, type LayerRule, ROUTES_WITH_OWN_DEFAULTS } from '../sampling/rules';
import { mergeTemplateKwargs } from '../sampling/template-kwargs';
import { asObject, dig, type JsonObject, withoutUndefined } from '../support/json';
import { integer } from '../support/words';
import { type Candidate, type Effective, isFromCaller, type Resolved, sourceName } from './effective';
import { readRequestValues } from './request-values';

/** Everything that decides what one request is sampled with. */
export interface Scenario {
  engine: Engine;
  route: Route;
  /** As it reaches the server. */
  request: JsonObject;
  /** The request's keys that the proxy filled in. */
  added?: string[];
  launch: Launch;
  /** Absent if what ships with the model is not known, which differs from an empty file. */
  modelFile?: SamplingFile;
  promptTokens?: number;
  report?: Report;
}

const ROUTE_NAMES: Record<Route, string> = {
  chat: 'Chat',
  messages: 'Messages',
  responses: 'Responses',
  completions: '/v1/completions',
  generate: 'the token-in route',
};

export const switchValue = ({ sampling }: Engine, launch: Launch, name: LaunchSwitch) =>
  launch[name] ?? sampling.switches?.[name]?.[0];

/** The first switch that breaks a condition. */
function brokenBy({ engine, launch }: Scenario, condition: Condition): LaunchSwitch | undefined {
  const names = Object.keys(condition) as LaunchSwitch[];
  return names.find((name) => !condition[name]?.includes(switchValue(engine, launch, name)));
}

function whyUnread(scenario: Scenario, layer: LayerRule, field: SamplingField): string | undefined {
  const { engine, route, launch } = scenario;
  const broken = brokenBy(scenario, { ...layer.when, ...layer.whenField?.[field] });
  if (broken) return `not read while ${broken} is ${switchValue(engine, launch, broken)}`;
  if (layer.reads[route]?.includes(field)) return undefined;
  const elsewhere = Object.values(layer.reads).some((fields) => fields.includes(field));
  return elsewhere ? `not read on ${ROUTE_NAMES[route]}` : `${engine.label} does not read ${field} from there`;
}

function contentOf({ launch, modelFile }: Scenario, { from }: LayerRule): JsonObject | undefined {
  if (from === 'hidden') return undefined;
  return from === 'model' ? modelFile : typeof from === 'string' ? (launch[from] ?? {}) : from;
}

type Layered = Candidate & { caps?: boolean };

function serverCandidates(scenario: Scenario, field: SamplingField): Layered[] {
  const candidates: Layered[] = [];
  let erased: string | undefined;
  for (const layer of scenario.engine.sampling.layers) {
    const { source } = layer;
    const unread = whyUnread(scenario, layer, field);
    const ignored = unread ?? (source === 'builtin' ? undefined : erased);
    const content = contentOf(scenario, layer);
    const value = content && givenIn(content, field);
    if (value === null && layer.nullErases && !unread) erased = `erased by a null in the ${sourceName(source)}`;
    // The built-ins of other routes are not worth listing.
    if (unread && source === 'builtin') continue;
    if (content ? value != null : !ignored) candidates.push({ source, value, ignored, caps: layer.capsLength });
  }
  return candidates;
}

function roomLeft({ launch, promptTokens }: Scenario): number | undefined {
  return launch.max_model_len === undefined || promptTokens === undefined
    ? undefined
    : launch.max_model_len - promptTokens;
}

/** The shortest of what is wanted, the operator's cap and the room left in the context. */
function shortest(scenario: Scenario, wanted: Layered | undefined, layers: Layered[]): Layered {
  const { lengthWithoutLimit } = scenario.engine.sampling;
  const room: Layered = { source: 'context_limit', value: roomLeft(scenario) };
  const unlimited = scenario.launch.max_model_len === undefined && lengthWithoutLimit !== undefined;
  const start = wanted ?? (unlimited ? { source: 'builtin', value: lengthWithoutLimit } : room);
  const limits = [layers.find(({ caps, ignored }) => caps && !ignored), room];
  return limits.reduce<Layered>((best, limit) => (Number(limit?.value) < Number(best.value) && limit) || best, start);
}

const withKnownLayers = (resolved: Resolved): Resolved => ({
  ...resolved,
  beaten: resolved.beaten.filter(({ value }) => value !== undefined),
});

/** A sentence for each launch switch that was not stated, since another setting of it would explain a value too. */
function assumedSwitches({ engine, launch }: Scenario): string {
  return (Object.keys(engine.sampling.switches ?? {}) as LaunchSwitch[])
    .filter((name) => launch[name] === undefined)
    .map((name) => ` That assumes that ${name} is ${switchValue(engine, launch, name)}.`)
    .join('');
}

function resolveField(scenario: Scenario, field: SamplingField, requested: Candidate[]): Resolved {
  const candidates: Layered[] = [...requested, ...serverCandidates(scenario, field)];
  const pick = (among: Layered[]) => {
    const first = among.find(({ ignored }) => !ignored);
    return field === 'max_tokens' ? shortest(scenario, first, among) : (first ?? { source: 'server' });
  };
  const describe = (winner: Layered, evidence: Resolved['evidence'], note?: string): Resolved => ({
    value: winner.value as number | undefined,
    source: winner.source,
    evidence,
    asked: requested.find(({ source }) => source === 'request')?.value,
    beaten: candidates
      .filter((each) => each !== winner)
      .map(({ source, value, ignored }) => ({ source, value, ignored })),
    note,
  });

  const winner = pick(candidates);
  const { report } = scenario;
  const skipped = report?.skipped?.fields.find((name) => name === field);
  if (skipped && report?.skipped) {
    const { by: source, reason } = report.skipped;
    return { ...withKnownLayers(describe({ source, value: NEUTRAL[skipped] }, 'reported', reason)), skipped: true };
  }
  const reported = report?.forRequest || !isFromCaller(winner.source) ? report?.values[field] : undefined;
  if (reported !== undefined) {
    const imposed = report?.imposed?.[field];
    if (imposed) {
      const builtin = candidates.find(({ source, value }) => source === 'builtin' && value === reported);
      return withKnownLayers(describe(builtin ?? { source: 'builtin', value: reported }, 'reported', imposed));
    }
    const possible = unseenSources(scenario, field);
    const expected = pick(candidates.filter(({ value }) => value !== undefined));
    if (typeof expected.value === 'number' && sameValue(field, expected.value, reported)) {
      const sourceIsGuess =
        possible.length > 0 && !isFromCaller(expected.source) && expected.source !== 'context_limit';
      const note = sourceIsGuess
        ? `${report?.route} gives the value but not the layer. The ${possible.map(sourceName).join(' or the ')} could hold the same.`
        : undefined;
      return { ...describe(expected, 'reported', note), sourceIsGuess };
    }
    const source = (possible.length === 1 && possible[0]) || 'server';
    const among = possible.length > 1 ? ` It may be the ${possible.map(sourceName).join(' or the ')}.` : '';
    const assumed = assumedSwitches(scenario);
    const note = `${report?.route} gives the value but not the layer.${among}${assumed}`;
    const resolved = withKnownLayers(describe({ source, value: reported }, 'reported', note));
    return assumed && source !== 'server' ? { ...resolved, sourceIsGuess: true } : resolved;
  }
  if (isFromCaller(winner.source)) return describe(winner, 'sent');
  if (winner.value !== undefined || winner.source === 'context_limit') return describe(winner, 'predicted');
  const note =
    winner.source === 'model_config'
      ? "It depends on the model's generation_config.json, which was not given."
      : undefined;
  return describe({ source: 'server' }, 'unknown', note);
}

/** The layers that could hold a value that nothing known explains. */
function unseenSources(scenario: Scenario, field: SamplingField) {
  const isUnseen = ({ from }: LayerRule) =>
    from === 'model' ? !scenario.modelFile : typeof from === 'string' && (from === 'hidden' || !scenario.launch[from]);
  return scenario.engine.sampling.layers
    .filter((layer) => isUnseen(layer) && !whyUnread(scenario, layer, field))
    .map(({ source }) => source);
}

function lengthRefusal(scenario: Scenario, { asked }: Resolved): string | undefined {
  const { engine, launch, promptTokens = 0, report } = scenario;
  const context = launch.max_model_len;
  if (context === undefined) return undefined;
  const sizes = `the prompt takes ${integer(promptTokens)} of the context's ${integer(context)}`;
  if (promptTokens >= context) return `No token can be generated: ${sizes}.`;
  const pastContext = engine.sampling.refusesLengthPastContext;
  if (!pastContext || brokenBy(scenario, pastContext)) return undefined;
  const length = Number(asked);
  const refusal = `${engine.label} refuses a length of ${integer(length)}`;
  if (length > context) return `${refusal}: the context holds ${integer(context)}.`;
  const pastRoom = engine.sampling.refusesLengthPastRoom;
  // A server that resolved this very request has accepted it.
  const refuses = pastRoom && !brokenBy(scenario, pastRoom) && !report?.forRequest;
  return refuses && promptTokens + length > context ? `${refusal}: ${sizes}.` : undefined;
}

function templateKwargsOf({ engine, request, added = [] }: Scenario): Effective['templateKwargs'] {
  const layer = (...path: string[]) => asObject(dig(request, ...path));
  const merged = mergeTemplateKwargs({
    request_nested: engine.sampling.readsNestedKwargs ? layer('extra_body', 'chat_template_kwargs') : undefined,
    request_flat: layer('chat_template_kwargs'),
  });
  return Object.fromEntries(
    [...merged].map(([key, entry]) => [
      key,
      added.includes(`chat_template_kwargs.${key}`) ? { ...entry, source: 'agent_config' } : entry,
    ]),
  );
}

/** Lays the request over a server's layers, field by field. What the server reports wins over what the rules predict. */
export function resolveSampling(given: Scenario): Effective {
  const { report } = given;
  const followed = report?.follows ? engineOf(report.follows) : given.engine;
  // A server's rules for its other routes say nothing of one on which it may have defaults of its own.
  const isUnknown = ROUTES_WITH_OWN_DEFAULTS.includes(given.route) && !followed.sampling.routes?.includes(given.route);
  const scenario: Scenario = {
    ...given,
    engine: isUnknown ? engineOf('generic') : followed,
    launch: { ...given.launch, ...withoutUndefined(report?.launch ?? {}) },
    modelFile: report?.modelFile ?? given.modelFile,
  };
  let rejected: Effective['rejected'];
  const entries = FIELDS.map((field) => {
    const { candidates, refusal } = readRequestValues(scenario, field);
    const resolved = resolveField(scenario, field, candidates);
    // A gateway checks ranges itself, whoever samples behind it.
    const reason =
      readRequestValues(given, field).refusal ??
      refusal ??
      (field === 'max_tokens' ? lengthRefusal(scenario, resolved) : undefined);
    if (reason) rejected ??= { field, reason };
    return [field, resolved];
  });
  const backend = switchValue(scenario.engine, scenario.launch, 'backend');
  const sampler = backend
    ? engineOf(backend === 'trtllm' ? 'tensorrt-llm' : backend === 'sglang' ? backend : 'vllm')
    : scenario.engine;
  return {
    engine: given.engine.id,
    gateway: given.engine.gateway,
    route: given.route,
    fields: Object.fromEntries(entries),
    templateKwargs: templateKwargsOf(scenario),
    rejected,
    order: report?.order ?? sampler.sampling.order?.slice(),
    notes: [
      ...(report?.note ? [report.note] : []),
      ...(isUnknown ? [`This server's defaults on ${ROUTE_NAMES[given.route]} are not known.`] : []),
    ],
  };
}
