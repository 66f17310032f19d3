import * as z from 'zod/mini';
import { decode, jsonObject, maybe, wholeNumber } from '../../support/decode';
import { asArray, asObject, asString, dig, type JsonObject } from '../../support/json';
import { ellipsis } from '../../support/words';
import { wholeText } from '../../trace/message';
import type { FaultLog } from '../faults';
import { readOutput } from './items';

const eventSchema = z.looseObject({
  output_index: maybe(wholeNumber),
  item_id: maybe(z.string()),
  content_index: maybe(wholeNumber),
  summary_index: maybe(wholeNumber),
  command_index: maybe(wholeNumber),
  item: maybe(jsonObject),
  part: maybe(jsonObject),
});
type ItemEvent = z.infer<typeof eventSchema>;

/** Where a kind of text goes: a field of its item, or of a part in one of the item's lists. */
interface TextPlace {
  item: string;
  field: string;
  list?: 'content' | 'summary';
  part?: string;
}

const TEXTS = new Map<string, TextPlace>([
  ['output_text', { item: 'message', list: 'content', part: 'output_text', field: 'text' }],
  ['refusal', { item: 'message', list: 'content', part: 'refusal', field: 'refusal' }],
  ['reasoning_text', { item: 'reasoning', list: 'content', part: 'reasoning_text', field: 'text' }],
  ['reasoning_summary_text', { item: 'reasoning', list: 'summary', part: 'summary_text', field: 'text' }],
  ['function_call_arguments', { item: 'function_call', field: 'arguments' }],
  ['mcp_call_arguments', { item: 'mcp_call', field: 'arguments' }],
  ['custom_tool_call_input', { item: 'custom_tool_call', field: 'input' }],
  ['code_interpreter_call_code', { item: 'code_interpreter_call', field: 'code' }],
]);

const PARTS = new Map<string, 'content' | 'summary'>([
  ['content_part', 'content'],
  ['reasoning_summary_part', 'summary'],
]);

function listIn(holder: JsonObject, key: string): unknown[] {
  const list = asArray(holder[key]);
  holder[key] = list;
  return list;
}

/** An index past the end of its list means the next place, so that no list has holes. */
const placeIn = (list: unknown[], index = 0) => Math.min(index, list.length);

const textOf = (items: unknown[]) => wholeText(readOutput(items));

/** The output items of a stream, as its events build them. Events out of order are named as faults and still applied. */
export class StreamedOutput {
  private readonly byIndex = new Map<number, JsonObject>();
  private readonly done = new Set<number>();
  /** Items that were written by deltas, with which their closing event can disagree. */
  private readonly written = new Set<number>();

  constructor(private readonly faults: FaultLog) {}

  get items(): JsonObject[] {
    return [...this.byIndex].sort(([a], [b]) => a - b).map(([, item]) => item);
  }

  /** `type` is the event's, without `response.`. Gives the type of the item that it added text to, if it did. */
  apply(type: string, json: unknown): string | undefined {
    const [, kind = '', step] = /^(.*)\.(added|delta|done)$/.exec(type) ?? [];
    const text = TEXTS.get(kind);
    const list = PARTS.get(kind);
    if (!text && !list && kind !== 'output_item' && kind !== 'shell_call_command') return undefined;
    const event = decode(eventSchema, json);
    if (kind === 'output_item') this.setItem(event, step === 'done');
    else if (list) this.setPart(type, event, list);
    else if (text) this.setText(type, event, text, step === 'delta');
    else this.setCommand(type, event, step === 'delta');
    return step === 'delta' && event.delta ? (text?.item ?? 'shell_call') : undefined;
  }

  /** Says so if the items that a closing event repeats are not what came before it. */
  compare(before: unknown[], after: unknown[], event: string): void {
    const streamed = textOf(before);
    const repeated = textOf(after);
    if (streamed === repeated) return;
    let same = 0;
    while (streamed[same] === repeated[same]) same++;
    const rest = (text: string) => JSON.stringify(ellipsis(text.slice(Math.max(0, same - 10)), 60));
    this.faults.add('deltas-differ', `${event} has ${rest(repeated)} where the stream had ${rest(streamed)}.`);
  }

  private outOfOrder(message: string): void {
    this.faults.add('stream-block-order', message);
  }

  private indexOf({ output_index, item_id, item }: ItemEvent): number {
    if (output_index !== undefined) return output_index;
    this.faults.add('output-index-missing', 'An event has no "output_index". OpenAI\'s stream helpers throw on this.');
    const id = item_id ?? item?.id ?? item?.call_id;
    const known = [...this.byIndex].findLast(([, each]) => id && (each.id === id || each.call_id === id));
    if (known) return known[0];
    const last = Math.max(-1, ...this.byIndex.keys());
    return id || last < 0 || (item && this.done.has(last)) ? last + 1 : last;
  }

  private setItem(event: ItemEvent, isDone: boolean): void {
    const item = decode(jsonObject, event.item, 'item');
    // Throws now for an item that could not be read later.
    readOutput([item]);
    const index = this.indexOf(event);
    const before = this.byIndex.get(index);
    if (isDone && !before) this.outOfOrder(`Item ${index} is done, but was never added.`);
    else if (!isDone && before) this.outOfOrder(`Item ${index} was added twice.`);
    else if (!before && index !== this.byIndex.size)
      this.outOfOrder(`Expected item ${this.byIndex.size}, found item ${index}.`);
    if (isDone && this.written.has(index)) this.compare([before], [item], 'output_item.done');
    if (isDone) this.done.add(index);
    if (isDone || !before) this.byIndex.set(index, item);
  }

  private itemFor(type: string, event: ItemEvent, expected: string): JsonObject {
    const index = this.indexOf(event);
    const known = this.byIndex.get(index);
    if (!known) this.outOfOrder(`${type} came for item ${index}, which was never added.`);
    else if (this.done.has(index)) this.outOfOrder(`${type} came for item ${index}, which is done.`);
    else if (known.type !== expected) this.outOfOrder(`${type} came for item ${index}, which is ${known.type}.`);
    const item = known ?? { type: expected, id: event.item_id };
    this.byIndex.set(index, item);
    if (type.endsWith('.delta')) this.written.add(index);
    return item;
  }

  private setPart(type: string, event: ItemEvent, list: 'content' | 'summary'): void {
    const part = decode(jsonObject, event.part, 'part');
    const isReasoning = list === 'summary' || part.type === 'reasoning_text';
    const parts = listIn(this.itemFor(type, event, isReasoning ? 'reasoning' : 'message'), list);
    const place = placeIn(parts, event[`${list}_index`]);
    // The text stays as the deltas wrote it, to be compared when its item is done.
    if (!dig(parts[place], 'text')) parts[place] = part;
  }

  private setText(type: string, event: ItemEvent, { field, list, ...types }: TextPlace, isDelta: boolean): void {
    const text = decode(z.string(), event[isDelta ? 'delta' : field], isDelta ? 'delta' : field);
    let holder = this.itemFor(type, event, types.item);
    if (list) {
      const parts = listIn(holder, list);
      const place = placeIn(parts, event[`${list}_index`]);
      holder = asObject(parts[place]) ?? { type: types.part };
      parts[place] = holder;
    }
    const before = asString(holder[field]) ?? '';
    holder[field] = isDelta ? before + text : before || text;
    const logprobs = asArray(event.logprobs);
    if (logprobs.length && (isDelta || !asArray(holder.logprobs).length)) listIn(holder, 'logprobs').push(...logprobs);
  }

  private setCommand(type: string, event: ItemEvent, isDelta: boolean): void {
    const item = this.itemFor(type, event, 'shell_call');
    const action = asObject(item.action) ?? {};
    item.action = action;
    const commands = listIn(action, 'commands');
    const place = placeIn(commands, event.command_index);
    commands[place] = isDelta ? (asString(commands[place]) ?? '') + (asString(event.delta) ?? '') : event.command;
  }
}
