import type { JsonObject } from '../support/json';
import { FIELDS, OTHER_NAMES, type SamplingField, type Values, withoutFloatNoise } from './fields';
import { type LaunchFile, type LaunchSwitch, ROUTES, type Route } from './launch';
import type { Stage } from './sampler';

/** The layer that gave a value. `server` is one of the server's own, where nothing shows which. */
export const SOURCES = [
  'request',
  'proxy_default',
  'server_override',
  'server_config_path',
  'server_flag',
  'server_preferred',
  'model_config',
  'builtin',
  'context_limit',
  'server',
] as const;
export type Source = (typeof SOURCES)[number];

export type FieldsByRoute = Partial<Record<Route, readonly SamplingField[]>>;

export const on = (routes: readonly Route[], fields: readonly SamplingField[]): FieldsByRoute =>
  Object.fromEntries(routes.map((route) => [route, fields]));
export const everywhere = (fields: readonly SamplingField[]) => on(ROUTES, fields);

/** Holds while each of these switches has one of the listed values. */
export type Condition = Partial<Record<LaunchSwitch, readonly unknown[]>>;

export interface LayerRule {
  source: Source;
  /** A launch setting, the model's file, something we cannot see, or fixed values. */
  from: LaunchFile | 'model' | 'hidden' | Values;
  reads: FieldsByRoute;
  when?: Condition;
  /** Further conditions for single fields. */
  whenField?: Partial<Record<SamplingField, Condition>>;
  /** A null here removes the value of the files below. */
  nullErases?: boolean;
  /** Its length also cuts a longer one that the request asks for. */
  capsLength?: boolean;
}

export interface Range {
  min?: number;
  above?: number;
  max?: number;
  not?: number;
}

export const OPENAI_RANGES = {
  temperature: { min: 0, max: 2 },
  top_p: { above: 0, max: 1 },
  min_p: { min: 0, max: 1 },
  repetition_penalty: { above: 0 },
  presence_penalty: { min: -2, max: 2 },
  frequency_penalty: { min: -2, max: 2 },
  max_tokens: { min: 1 },
} satisfies SamplingRules['ranges'];

/** How one kind of server gives a value to each field. The resolver is driven by this alone. */
export interface SamplingRules {
  /** All but Responses, unless listed. */
  routes?: readonly Route[];
  /** Highest first. The request is above them all. */
  layers: LayerRule[];
  /** The values that each launch switch can take, the default first. */
  switches?: Partial<Record<LaunchSwitch, readonly (string | boolean)[]>>;
  /** A request outside these is a 400. */
  ranges?: Partial<Record<SamplingField, Range>>;
  refusesNull?: FieldsByRoute;
  /** While this holds, it refuses a length past the context. */
  refusesLengthPastContext?: Condition;
  /** While this holds, it also refuses a length past the room that the prompt leaves. */
  refusesLengthPastRoom?: Condition;
  ignoresWrongTypes?: boolean;
  /** Its own request keys for the length, which beat the usual ones. */
  lengthNames?: string[];
  /** The protocol's keys for the length that it does not read. */
  ignoredLengthNames?: string[];
  /** Ignored even when sent. */
  drops?: readonly SamplingField[];
  zeroIsUnset?: readonly SamplingField[];
  /** The length where neither the request nor a context limit gives one. */
  lengthWithoutLimit?: number;
  /** It takes template kwargs from a literal `extra_body` too. */
  readsNestedKwargs?: boolean;
  topKOff: 0 | -1;
  /** Where a route has other limits. */
  onRoute?: Partial<
    Record<Route, { ranges?: SamplingRules['ranges']; topKOff?: number; drops?: SamplingRules['drops'] }>
  >;
  /** Absent where it is a backend's, or not known. */
  order?: readonly Stage[];
  /** Its logprobs are taken after temperature, unless it was launched otherwise. */
  scalesLogprobs?: boolean;
  /** Request fields that switch its logprobs to those after the sampler. */
  processedLogprobFields?: JsonObject;
}

/** An engine's rules hold on these only if it lists them. */
export const ROUTES_WITH_OWN_DEFAULTS: readonly Route[] = ['responses'];

export const knownRoutes = ({ routes }: SamplingRules) =>
  routes ?? ROUTES.filter((route) => !ROUTES_WITH_OWN_DEFAULTS.includes(route));

/** What a file or report says of a field, under any of its names. Null is kept apart from absent. */
export function givenIn(file: JsonObject, field: SamplingField): number | null | undefined {
  const given = [field, ...(OTHER_NAMES[field] ?? [])].map((name) => file[name]);
  const value = given.find((each) => typeof each === 'number');
  return value ?? (given.includes(null) ? null : undefined);
}

export function valuesIn(file: JsonObject, fields: readonly SamplingField[] = FIELDS): Values {
  return Object.fromEntries(
    fields.flatMap((field) => {
      const value = givenIn(file, field);
      // A negative length is how llama.cpp and Ollama write "none".
      return value == null || (field === 'max_tokens' && value < 0) ? [] : [[field, withoutFloatNoise(value)]];
    }),
  );
}
