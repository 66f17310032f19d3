import * as z from 'zod/mini';
import { decode, decodeObject, joinPath } from '../../support/decode';
import { asNumber, asString, dig, isObject, type JsonObject } from '../../support/json';
import { ShapeError } from '../../support/shape-error';
import { count } from '../../support/words';
import type { Trace } from '../../trace/trace';
import type { ImportedRecord } from '../importer';
import type { Problems } from './problems';

export type Read<T> = (value: unknown, path: string) => T;

/** The fields of one object that a trace can do without: a malformed one becomes a problem and is left out. */
export class Fields {
  readonly wire: JsonObject;

  constructor(
    value: unknown,
    readonly path: string,
    readonly problems: Problems,
  ) {
    this.wire = decodeObject(value, path);
  }

  pathOf = (...keys: PropertyKey[]) => joinPath(this.path, ...keys);

  optional<T>(key: string, read: Read<T>): T | undefined {
    return this.problems.optional(this.wire[key], (value) => read(value, this.pathOf(key)));
  }

  child(key: string): Fields | undefined {
    return this.optional(key, (value, path) => new Fields(value, path, this.problems));
  }

  number = (key: string) => this.optional(key, readNumber);
  text = (key: string) => this.optional(key, readText);
  label = (key: string) => labelOf(this.wire[key]);
}

export const labelOf = (value: unknown) => asString(value) || asNumber(value)?.toString();

/** A key that holds null counts: that is how an unscored rollout is written. */
export const hasKeys = (record: unknown, ...keys: string[]) =>
  isObject(record) && keys.every((key) => Object.hasOwn(record, key));

export const hasArrays = (record: unknown, ...keys: string[]) => keys.every((key) => Array.isArray(dig(record, key)));

/** For module constants: building a schema costs more than checking a value with it. */
export function readerOf<T>(schema: z.ZodMiniType<T>): Read<T> {
  return (value, path) => decode(schema, value, path);
}

const isPair = (pair: unknown) =>
  Array.isArray(pair) && pair.length === 2 && Number.isSafeInteger(pair[0]) && Number.isFinite(pair[1]);

/** For rows of `[id, logprob]` pairs. A rollout can have millions, so the schema sees only what is unusual. */
export function pairRowsReader<T>(schema: z.ZodMiniType<T>): Read<T> {
  return (value, path) =>
    Array.isArray(value) && value.every((row) => Array.isArray(row) && row.every(isPair))
      ? (value.slice() as T)
      : decode(schema, value, path);
}

export const readText = readerOf(z.string());

export function readBoolean(value: unknown, path: string): boolean {
  if (typeof value !== 'boolean') throw ShapeError.expected(path, 'true or false', value);
  return value;
}

function readNumber(value: unknown, path: string): number {
  if (typeof value !== 'number' && typeof value !== 'boolean') throw ShapeError.expected(path, 'a number', value);
  return Number(value);
}

export function listOf<T>(read: Read<T>): Read<T[]> {
  return (value, path) => {
    if (!Array.isArray(value)) throw ShapeError.expected(path, 'an array', value);
    return value.map((item, position) => read(item, joinPath(path, position)));
  };
}

/** Refuses any other length, since padding or trimming would misplace values. */
export function ofLength<T extends { length: number }>(read: Read<T>, length: number, noun: string): Read<T> {
  return (value, path) => {
    const items = read(value, path);
    if (items.length === length) return items;
    throw new ShapeError(path, `has ${count(items.length, 'entry', 'entries')} for ${count(length, noun)}`);
  };
}

export const rewardsOf = (score: number | undefined, name = 'reward'): Trace['rewards'] =>
  score === undefined ? {} : { [name]: { score, weight: 1 } };

/** The numbers and flags of a free-form object, as metrics. */
export function numbersIn(value: unknown, except: string[] = []): Record<string, number> {
  return Object.fromEntries(
    Object.entries(isObject(value) ? value : {})
      .filter(([key, item]) => (typeof item === 'number' || typeof item === 'boolean') && !except.includes(key))
      .map(([key, item]) => [key, Number(item)]),
  );
}

/** A time with no zone is taken as UTC, so that it does not depend on where the file is opened. */
export function epochSeconds(value: unknown): number | undefined {
  const text = asString(value) ?? '';
  return Date.parse(/T[\d:.]+$/.test(text) ? `${text}Z` : text) / 1000 || undefined;
}

export const only = (trace: Trace): ImportedRecord => ({ traces: [trace], skipped: [] });

/** Reads the parts of a record that holds several rollouts. One that cannot be read does not cost the others. */
export function readEach<T>(parts: T[], read: (part: T, position: number) => Trace | Trace[]): ImportedRecord {
  const skipped: string[] = [];
  const traces = parts.flatMap((part, position) => {
    try {
      return read(part, position);
    } catch (error) {
      if (!(error instanceof ShapeError)) throw error;
      skipped.push(error.message);
      return [];
    }
  });
  return { traces, skipped };
}
