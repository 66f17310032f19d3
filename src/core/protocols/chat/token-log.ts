import { fromUtf8, sameItems, toUtf8 } from '../../support/bytes';
import { Growing } from '../../support/growing';
import { sum } from '../../support/lists';
import { count } from '../../support/words';
import { isContinuation } from '../../tokenizer/utf8';
import { type Alternative, type Gap, UNKNOWN_ID } from '../../trace/node';
import type { CompletionTokens } from '../../trace/turn';
import type { FaultLog } from '../faults';
import { LateIds } from './late-ids';
import type { LogprobEntry } from './logprob-entries';

/** What one chunk added to one choice's text. `channel` is `reasoning`, `content`, or a tool call's place. */
export interface TextDelta {
  channel: string;
  text: string;
}

interface SuspectedGap extends Gap {
  frame: number;
  /** The reply's own text shows that something is missing here, with or without usage. */
  proven: boolean;
}

const isMarker = (bytes: Uint8Array | undefined) => bytes !== undefined && /^<.+>$/.test(fromUtf8(bytes));

/** The tokens of one choice, and the places where a server's parser is likely to have swallowed some. */
export class TokenLog {
  hasIdArray = false;
  entryCount = 0;
  /** Describes the first entry whose own id is not the id at its position. */
  wrongLabel?: string;
  private ids = new Growing(Int32Array);
  private logprobs = new Growing(Float64Array);
  private pieces: (Uint8Array | undefined)[] = [];
  private alternatives: (Alternative[] | undefined)[] = [];
  private suspected: SuspectedGap[] = [];
  private readonly late = new LateIds();
  private channel = 'content';
  private heldBack = false;
  private missing: CompletionTokens['missing'];

  constructor(
    private readonly faults: FaultLog,
    private readonly dropsAlternatives = false,
  ) {}

  get length(): number {
    return this.ids.length;
  }

  /** Returns how many tokens the chunk carried. */
  add(ids: Int32Array | undefined, entries: LogprobEntry[], textDelta: TextDelta | undefined): number {
    this.hasIdArray ||= ids !== undefined;
    this.entryCount += entries.length;
    const length = ids?.length || entries.length;
    if (textDelta) this.noteGap(textDelta, length, entries);
    if (textDelta && !ids && entries.length)
      this.late.addChunk(
        this.length,
        textDelta.text,
        entries.map(({ bytes }) => bytes),
      );
    // When the counts disagree, nothing says which ids the entries belong to.
    const aligned = entries.length === length ? entries : [];
    for (let i = 0; i < length; i++) this.addToken(ids?.[i], aligned[i]);
    return length;
  }

  /** SGLang sends a stream's ids once, at its end. `stop` is the id or string that it says ended the reply. */
  replaceIds(ids: Int32Array, finishReason: string | undefined, stop: string | number | undefined): void {
    if (ids.length !== this.length) {
      const { pieces, alternatives } = this;
      const logprobs = this.logprobs.view();
      const most = typeof stop === 'string' ? toUtf8(stop).length : Number(finishReason !== 'length');
      // A stop token has its entry if it came in one chunk with earlier text.
      const least = Number(stop === ids.at(-1) && !isMarker(pieces.at(-1)));
      const entries = this.late.entriesOf(ids, pieces, { least, most });
      this.logprobs = new Growing(Float64Array);
      for (const entry of entries) this.logprobs.push(logprobs[entry ?? -1] ?? Number.NaN);
      this.pieces = entries.map((entry) => pieces[entry ?? -1]);
      this.alternatives = entries.map((entry) => alternatives[entry ?? -1]);
    }
    this.ids = new Growing(Int32Array);
    for (const id of ids) this.ids.push(id);
    this.suspected = [];
    this.hasIdArray = true;
  }

  /** `absent` is how many tokens usage counted beyond ours: `some` if it only shows a shortfall over all choices. */
  close(absent: number | 'some' | undefined, stoppedByItself: boolean): { frame: number } | undefined {
    if (!this.length || absent === 0) return undefined;
    const last = this.pieces.at(-1);
    const endIsMissing = stoppedByItself && last !== undefined && last.length > 0 && !isMarker(last);
    const proven = this.suspected.filter((gap) => gap.proven);
    const accountedFor = absent === undefined || absent === proven.length + Number(endIsMissing);
    const suspected = accountedFor ? proven : [...this.suspected];
    if (absent !== undefined && (endIsMissing || !suspected.length) && suspected.at(-1)?.offset !== this.length) {
      suspected.push({ offset: this.length, frame: this.faults.frame, proven: false });
    }
    if (!suspected.length) return undefined;
    const gaps = suspected.map(({ offset, bytes }) => ({ offset, bytes }));
    this.missing = { count: typeof absent === 'number' ? absent : undefined, gaps };
    return suspected[0];
  }

  /** Shares the log's own storage, so it costs the same for any length. */
  snapshot(): CompletionTokens | undefined {
    if (!this.length) return this.hasIdArray ? { ids: new Int32Array() } : undefined;
    const described = this.entryCount > 0;
    const proven = this.suspected.filter((gap) => gap.proven && gap.bytes);
    return {
      ids: this.ids.view(),
      logprobs: described ? this.logprobs.view() : undefined,
      pieces: described ? this.pieces : undefined,
      alternatives: described && !this.dropsAlternatives ? this.alternatives : undefined,
      missing: this.missing ?? (proven.length ? { gaps: proven } : undefined),
    };
  }

  private addToken(id: number | undefined, entry: LogprobEntry | undefined): void {
    if (id !== undefined && entry?.tokenId !== undefined && entry.tokenId !== id) {
      this.wrongLabel ??= `logprobs.content[${this.length}] is labelled with id ${entry.tokenId}, but the token is ${id}.`;
    }
    if (entry) this.noteBorrowedBytes(entry);
    this.ids.push(id ?? entry?.tokenId ?? UNKNOWN_ID);
    this.logprobs.push(entry?.logprob ?? Number.NaN);
    this.pieces.push(entry?.ownBytes ?? entry?.bytes);
    if (!this.dropsAlternatives) this.alternatives.push(entry?.alternatives);
  }

  /** llama.cpp puts the text of tokens it leaves out in front of the next token's own. */
  private noteBorrowedBytes({ bytes, ownBytes }: LogprobEntry): void {
    const extra = bytes && ownBytes ? bytes.length - ownBytes.length : 0;
    if (bytes && ownBytes && extra > 0 && !this.heldBack && sameItems(bytes.subarray(extra), ownBytes)) {
      this.addGap(true, bytes.subarray(0, extra));
      if (isContinuation(ownBytes[0])) {
        const message = `"${fromUtf8(bytes)}" spans several tokens, but only its last has an id and a logprob.`;
        this.faults.add('partial-character-token-dropped', message);
      }
    }
    this.heldBack = bytes?.length === 0;
  }

  private noteGap({ channel, text }: TextDelta, tokens: number, entries: LogprobEntry[]): void {
    const crossed = channel !== this.channel;
    this.channel = channel;
    const spelled = sum(entries, (entry) => entry.bytes?.length ?? 0);
    const inToolCall = channel !== 'content' && channel !== 'reasoning';
    if (crossed && !isMarker(entries[0]?.bytes)) this.addGap(false);
    else if (inToolCall && entries.length && toUtf8(text).length > spelled) this.addGap(false);
    else if (!tokens && this.length) this.addGap(false);
  }

  private addGap(proven: boolean, bytes?: Uint8Array): void {
    if (this.suspected.at(-1)?.offset === this.length) {
      if (!proven) return;
      this.suspected.pop();
    }
    this.suspected.push({ offset: this.length, bytes, proven, frame: this.faults.frame });
  }
}

export const describeShortfall = (received: number, counted: number) =>
  `Usage counts ${count(counted, 'completion token')}, but only ${received} arrived with an id or logprob.`;
