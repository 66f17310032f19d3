import * as z from 'zod/mini';
import { decode } from '../support/decode';
import { dig, tryParseJson } from '../support/json';
import { errorText } from '../support/words';
import { noteSchema } from '../trace/note-schema';
import { LABEL, LABEL_RULE, marksByTrace, NO_MARKS, type RunNotes } from '../trace/notes';

const VERSION = 1;

const fileSchema = z.strictObject({
  version: z.literal(VERSION),
  rollouts: z.array(z.strictObject({ trace: z.string(), labels: z.array(z.string()), notes: z.array(noteSchema) })),
});

const someMarks = (label: z.ZodMiniString<string>) =>
  z.optional(z.strictObject({ labels: z.optional(z.array(label)), notes: z.optional(z.array(noteSchema)) }));

/** It names only what changes, so it keeps what another tab wrote. Making it twice is harmless. */
export const noteChangeSchema = z.strictObject({
  trace: z.string(),
  add: someMarks(z.string().check(z.refine((label) => LABEL.test(label), { error: LABEL_RULE }))),
  remove: someMarks(z.string()),
});
export type NoteChange = z.infer<typeof noteChangeSchema>;

/** Where one run's notes are kept, as the text of a file. */
export interface NoteStore {
  /** For errors. */
  name: string;
  /** Undefined before the first note. */
  read(): Promise<string | undefined>;
  /** Nobody else writes between the read and the write, and nothing is written if `edit` throws. */
  change(edit: (text: string | undefined) => string): Promise<void>;
}

export const writeNotes = (rollouts: RunNotes) => `${JSON.stringify({ version: VERSION, rollouts }, null, 2)}\n`;

export function readNotes(text: string | undefined, name: string): RunNotes {
  if (text === undefined) return [];
  const refusal = (cause: string) => new Error(`The notes in ${name} are left as they are, and not used: ${cause}.`);
  const json = tryParseJson(text.replace(/^\uFEFF/, ''));
  if (json === undefined) throw refusal('they are not valid JSON');
  const version = dig(json, 'version');
  if (typeof version === 'number' && version > VERSION)
    throw refusal(`they have version ${version}, which needs a later Tokenloupe`);
  try {
    const { rollouts } = decode(fileSchema, json);
    if (marksByTrace(rollouts).size < rollouts.length) throw new Error('a trace is listed twice');
    return rollouts;
  } catch (error) {
    throw refusal(errorText(error));
  }
}

export function applyChange(all: RunNotes, { trace, add, remove }: NoteChange): RunNotes {
  const marks = marksByTrace(all);
  const old = marks.get(trace) ?? NO_MARKS;
  const replaced = new Set([...(remove?.notes ?? []), ...(add?.notes ?? [])].map(({ id }) => id));
  const labels = [
    ...new Set([...old.labels.filter((each) => !remove?.labels?.includes(each)), ...(add?.labels ?? [])]),
  ];
  const notes = [...old.notes.filter(({ id }) => !replaced.has(id)), ...(add?.notes ?? [])];
  if (labels.length + notes.length) marks.set(trace, { labels, notes });
  else marks.delete(trace);
  return Array.from(marks, ([id, each]) => ({ trace: id, ...each }));
}

/** One run's notes, in step with a store that other tabs and processes write too. */
export class Notebook {
  private last: { text?: string; notes: RunNotes } = { notes: [] };
  private queue: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly store: NoteStore | undefined,
    private readonly onChange: (notes: RunNotes) => void,
  ) {}

  /** Reads take turns, so that an older text never follows a newer one. */
  read(): Promise<RunNotes> {
    const reading = this.queue.then(async () => {
      const text = await this.store?.read();
      if (text === this.last.text) return this.last.notes;
      this.last = { text, notes: readNotes(text, this.store?.name ?? '') };
      this.onChange(this.last.notes);
      return this.last.notes;
    });
    this.queue = reading.catch(() => undefined);
    return reading;
  }

  async change(change: NoteChange): Promise<RunNotes> {
    const { store } = this;
    if (!store) throw new Error('This run has nowhere to keep notes.');
    await store.change((text) => writeNotes(applyChange(readNotes(text, store.name), change)));
    return this.read();
  }
}
