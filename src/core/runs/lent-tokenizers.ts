import { Vocabulary } from '../tokenizer/vocabulary';

const MOST_KEPT = 2;

interface Loan {
  key: string;
  model?: string;
  vocabulary: Vocabulary;
}

/** The tokenizers that pages have sent for a run. A page may hold one that the run's reader lacks, such as a chosen file. */
export class LentTokenizers {
  /** Of each kind, the newest first. */
  all: Loan[] = [];

  /** Of those that were lent for a model. */
  get keys(): string[] {
    return this.all.flatMap(({ key, model }) => (model === undefined ? [] : key));
  }

  /** One without a `model` is used only where its key is given, and never takes the place of one with. */
  add(key: string, model: string | undefined, table: Uint8Array): void {
    const loans = [{ key, model, vocabulary: new Vocabulary(table) }, ...this.all.filter((each) => each.key !== key)];
    this.all = [true, false].flatMap((hasModel) =>
      loans.filter((each) => (each.model !== undefined) === hasModel).slice(0, MOST_KEPT),
    );
  }

  named(key: string): Loan {
    const loan = this.all.find((each) => each.key === key);
    if (!loan) throw new Error('The run no longer has the tokenizer that the page sent it.');
    return loan;
  }

  /** An empty key stands for no tokenizer. */
  vocabularyOf = (key = '') => (key ? this.named(key).vocabulary : undefined);
}
