import type { Values } from '../sampling/fields';
import { concatBytes, fromUtf8 } from '../support/bytes';
import { at, memoised } from '../support/lists';
import { ellipsis } from '../support/words';
import { MARKER, type Profile } from '../template/profile';
import { findProfile, type Marker, markersOf, spellingsOf } from '../template/recognise';
import { tokenBytes } from '../text/clusters';
import { REPLACEMENT, type Vocabulary } from '../tokenizer/vocabulary';
import { type Fork, findForks } from '../trace/forks';
import { trainingBranches } from '../trace/graph';
import { countFlags, type TraceNode } from '../trace/node';
import { hasTokens, type ModelCall, type Trace } from '../trace/trace';
import type { Input } from './not-checked';

/** What is known of the model, beyond the trace itself. */
export interface ModelInfo {
  /** One that is known to fit the trace. */
  vocabulary?: Vocabulary;
  /** What the server gives to fields that a request leaves unset, and where that is known from. */
  defaults?: { values: Values; from: string };
  contextLength?: number;
}

/** For `lacks`: the model's family is not known, or its rollouts are not written as the table of families says. */
export const NO_TEMPLATE = "the model's chat template";

const WHOLE_MARKER = new RegExp(`^(${MARKER.source})$`);
/** How many of a node's control tokens, and how many tokens from each, are read to tell its family. */
const SAMPLE = { nodes: 4, controls: 8, tokens: 5 };

/** The same few tokens surround every join of a run. */
const textsOf = memoised((_vocabulary: Vocabulary) => new Map<number, string>());

/** One trace being checked, with what many rules need of it worked out once. */
export class RuleInput {
  readonly vocabulary?: Vocabulary;
  readonly hasTokens: boolean;
  /** The nodes that a model call produced, with that call where it was recorded. */
  readonly replies: { id: number; node: TraceNode; call?: ModelCall }[];
  /** From the tokenizer's chat template, or else the family that the control tokens belong to. */
  readonly profile?: Profile;
  /** Of every control token: the tokenizer's, or else those among the server's pieces. */
  readonly spellings: ReadonlySet<string>;
  private readonly markers: ReadonlyMap<string, Marker>;
  private readonly spoiled = new Set<number>();
  private foundForks?: Fork[];

  constructor(
    readonly trace: Trace,
    readonly model: ModelInfo = {},
  ) {
    this.vocabulary = model.vocabulary;
    const sample = trace.nodes
      .filter((node) => node.tokenIds.length)
      .slice(0, SAMPLE.nodes)
      .flatMap((node) =>
        this.controlsOf(node)
          .slice(0, SAMPLE.controls)
          .map((offset) => this.textOf(node, offset, offset + SAMPLE.tokens)),
      );
    this.profile = findProfile(this.vocabulary, sample.join(' '));
    this.markers = markersOf(this.profile);
    this.spellings = this.vocabulary ? spellingsOf(this.vocabulary) : new Set(this.usedControls());
    this.hasTokens = hasTokens(trace);
    const calls = new Map(trace.calls.map((call) => [call.node, call]));
    this.replies = trace.nodes.flatMap((node, id) =>
      node.sampled && !node.hypothetical ? { id, node, call: calls.get(id) } : [],
    );
  }

  /** Without those that a replay made. */
  get forks(): Fork[] {
    this.foundForks ??= findForks(this.trace, this.vocabulary).filter(({ hypothetical }) => !hypothetical);
    return this.foundForks;
  }

  /** For `lacks`. */
  get lacksIds(): Input | undefined {
    return this.hasTokens ? undefined : 'token ids';
  }

  /** For `lacks`: whether tokens can be spelled, by a tokenizer or by the server's own pieces. */
  get lacksText(): Input | undefined {
    return (
      this.lacksIds ?? (this.vocabulary || this.replies.some(({ node }) => node.pieces) ? undefined : 'a tokenizer')
    );
  }

  /** For `lacks`: whether it is known what the rollout's control tokens are for. */
  get lacksFamily(): Input | undefined {
    const isKnown = this.profile || this.usedControls().every((text) => this.markers.has(text));
    return this.lacksText ?? (isKnown ? undefined : NO_TEMPLATE);
  }

  private usedControls(): string[] {
    return this.trace.nodes.flatMap((node) => this.controlsOf(node).map((offset) => this.spellingAt(node, offset)));
  }

  /** By id where there is a tokenizer, since ordinary tokens can spell a marker too. */
  private controlAt(node: TraceNode, offset: number): string | undefined {
    const id = node.tokenIds[offset] ?? -1;
    if (this.vocabulary && id >= 0) return this.vocabulary.isSpecial(id) ? this.vocabulary.specials.get(id) : undefined;
    const piece = node.pieces?.[offset];
    const text =
      piece && piece.length > 2 && (piece[0] === 0x3c || piece[0] === 0x5b || piece[0] === 0x5d) && fromUtf8(piece);
    return text && WHOLE_MARKER.test(text) ? text : undefined;
  }

  /** The offsets of a node's control tokens, found in one pass for all rules. */
  readonly controlsOf = memoised((node: TraceNode): number[] => {
    const offsets: number[] = [];
    const { vocabulary } = this;
    const { tokenIds } = node;
    if (!vocabulary && !node.pieces) return offsets;
    for (let offset = 0; offset < tokenIds.length; offset++) {
      const id = tokenIds[offset] as number;
      if (vocabulary && id >= 0 && !vocabulary.isSpecial(id)) continue;
      if (this.controlAt(node, offset)) offsets.push(offset);
    }
    return offsets;
  });

  markerAt(node: TraceNode, offset: number): Marker | undefined {
    return this.markers.get(this.controlAt(node, offset) ?? '');
  }

  /** One token's text. Empty where it is not known. */
  spellingAt(node: TraceNode, offset: number): string {
    const id = node.tokenIds[offset] ?? -1;
    if (!this.vocabulary?.has(id)) return fromUtf8(node.pieces?.[offset] ?? new Uint8Array());
    const texts = textsOf(this.vocabulary);
    let text = texts.get(id);
    if (text === undefined) {
      text = fromUtf8(this.vocabulary.decode([id]));
      texts.set(id, text);
    }
    return text;
  }

  textOf(node: TraceNode, from = 0, to = node.tokenIds.length): string {
    const start = Math.max(0, from);
    if (this.vocabulary && !node.pieces) return fromUtf8(this.vocabulary.decode(node.tokenIds.subarray(start, to)));
    return fromUtf8(
      concatBytes(
        Array.from(
          node.tokenIds.subarray(start, to),
          (_id, step) => tokenBytes(node, start + step, this.vocabulary) ?? REPLACEMENT,
        ),
      ),
    );
  }

  /** Tokens for a message: their quoted text where that is known, and else their ids. */
  quote(node: TraceNode, from: number, to = from + 1): string {
    const start = Math.max(0, from);
    if (tokenBytes(node, start, this.vocabulary))
      return JSON.stringify(ellipsis(this.textOf(node, start, Math.min(to, start + 60)), 60));
    return ellipsis(`#${node.tokenIds.subarray(start, Math.min(to, start + 20)).join(' ')}`, 60);
  }

  /** How many of a node's tokens in [from, to) a trainer would train on. */
  trained(id: number, from = 0, to?: number): number {
    return trainingBranches(this.trace)[id] === undefined
      ? 0
      : countFlags(at(this.trace.nodes, id).mask?.subarray(from, to));
  }

  /** False once a rule that `spoils` has a finding there: statistics of misplaced values would only repeat it. */
  isSound = (node: number) => !this.spoiled.has(node);

  spoil(node: number): void {
    this.spoiled.add(node);
  }
}
