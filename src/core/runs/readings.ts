import { at } from '../support/lists';
import type { OpenedTrace } from './open-trace';
import type { RowTable } from './table';

/** Something that only a rollout's whole record can tell. Undefined is "cannot tell". Answers must be few, and JSON. */
export interface Question<Answer> {
  key: string;
  answer(opened: OpenedTrace): Answer | undefined;
}

/** Past this many, a question is dropped once it has gone unasked for a while. One query may ask any number. */
const QUESTIONS_KEPT = 8;
const IDLE_MS = 60_000;

/** One question's answers so far. A row takes eight bytes, as equal answers are kept once. */
export class Answers<Answer = unknown> {
  askedAt = 0;
  /** By row: one more than the version of the record that was read, and the answer's place in `distinct`. */
  private cells = new Uint32Array();
  private readonly distinct: (Answer | undefined)[] = [];
  private readonly places = new Map<string | undefined, number>();

  constructor(
    private readonly question: Question<Answer>,
    private readonly table: RowTable,
  ) {}

  has = (row: number) => this.cells[2 * row] === stampOf(this.table, row);
  of = (row: number) => (this.has(row) ? this.distinct[at(this.cells, 2 * row + 1)] : undefined);

  /** Without `opened`, the record could not be read. */
  put(row: number, stamp: number, opened: OpenedTrace | undefined): void {
    const answer = opened && this.question.answer(opened);
    const written = JSON.stringify(answer);
    const place = this.places.get(written) ?? this.distinct.push(answer) - 1;
    this.places.set(written, place);
    if (2 * row >= this.cells.length) {
      const larger = new Uint32Array(2 * Math.ceil(this.table.length * 1.1));
      larger.set(this.cells);
      this.cells = larger;
    }
    this.cells.set([stamp, place], 2 * row);
  }
}

const stampOf = (table: RowTable, row: number) => (table.number('version', row) || 0) + 1;

/** The rows whose records must be read before some answers are whole. */
export interface Unread {
  rows: Int32Array;
  asked: Answers[];
}

const LONGEST_BLOCKING_MS = 20;

/** What is known of a run's rollouts beside its table: their labels, and what their records said when asked. Never cached on disk. */
export class Readings {
  /** Changes whenever an answer or a label does. */
  revision = 0;
  private labels = new Map<string, string[]>();
  private readonly answers = new Map<string, Answers>();
  private queue: Promise<unknown> = Promise.resolve();

  constructor(private readonly table: RowTable) {}

  labelsOf = (row: number): string[] => this.labels.get(at(this.table.ids, row)) ?? [];

  setLabels(labels: [traceId: string, labels: string[]][]): void {
    this.labels = new Map(labels);
    this.revision++;
  }

  answersTo<Answer>(question: Question<Answer>): Answers<Answer> {
    const answers = this.answers.get(question.key) ?? new Answers(question, this.table);
    this.answers.delete(question.key);
    this.answers.set(question.key, answers);
    answers.askedAt = performance.now();
    for (const [key, { askedAt }] of this.answers)
      if (this.answers.size > QUESTIONS_KEPT && askedAt < answers.askedAt - IDLE_MS) this.answers.delete(key);
    return answers as Answers<Answer>;
  }

  /** For when a tokenizer has come or gone. */
  forget(): void {
    if (this.answers.size) this.revision++;
    this.answers.clear();
  }

  /** Reads one record at least, and stops at `deadline`. Queries take turns, so that none reads what another just has. */
  read({ rows, asked }: Unread, open: (row: number) => Promise<OpenedTrace | undefined>, deadline: number) {
    const turn = this.queue.then(async () => {
      let lastYield = performance.now();
      for (const row of rows) {
        const lacking = asked.filter((answers) => !answers.has(row));
        if (!lacking.length) continue;
        const stamp = stampOf(this.table, row);
        const opened = await open(row);
        for (const answers of lacking) answers.put(row, stamp, opened);
        if (performance.now() > deadline) break;
        if (performance.now() - lastYield < LONGEST_BLOCKING_MS) continue;
        await new Promise((resolve) => (globalThis.setImmediate ?? setTimeout)(resolve));
        lastYield = performance.now();
      }
      this.revision++;
    });
    this.queue = turn.catch(() => undefined);
    return turn;
  }
}
