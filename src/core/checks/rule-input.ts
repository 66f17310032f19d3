import type { Values } from '../sampling/fields';
import { concatBytes, fromUtf8 } from '../support/bytes';
import { at } from '../support/lists';
import { ellipsis } from '../support/words';
import { tokenBytes } from '../text/clusters';
import { REPLACEMENT, type Vocabulary } from '../tokenizer/vocabulary';
import { type Fork, findForks } from '../trace/forks';
import { trainingBranches } from '../trace/graph';
import { countFlags, type TraceNode } from '../trace/node';
import { hasTokens, type ModelCall, type Trace } from '../trace/trace';
import { type Marker, markerSpelled, markersOf } from './markers';

/** What is known of the model, beyond the trace itself. */
export interface ModelInfo {
  /** One that is known to fit the trace. */
  vocabulary?: Vocabulary;
  /** What the server gives to fields that a request leaves unset, and where that is known from. */
  defaults?: { values: Values; from: string };
  contextLength?: number;
}

/** One trace being checked, with what many rules need of it worked out once. */
export class RuleInput {
  readonly vocabulary?: Vocabulary;
  readonly hasTokens: boolean;
  /** The nodes that a model call produced, with that call where it was recorded. */
  readonly replies: { id: number; node: TraceNode; call?: ModelCall }[];
  private readonly markers?: Map<number, Marker>;
  private readonly spoiled = new Set<number>();
  private foundForks?: Fork[];

  constructor(
    readonly trace: Trace,
    readonly model: ModelInfo = {},
  ) {
    this.vocabulary = model.vocabulary;
    this.markers = this.vocabulary && markersOf(this.vocabulary);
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
  get lacksIds(): string | undefined {
    return this.hasTokens ? undefined : 'token ids';
  }

  /** For `lacks`: whether tokens can be spelled, by a tokenizer or by the server's own pieces. */
  get lacksText(): string | undefined {
    return (
      this.lacksIds ?? (this.vocabulary || this.replies.some(({ node }) => node.pieces) ? undefined : 'a tokenizer')
    );
  }

  markerAt(node: TraceNode, offset: number): Marker | undefined {
    const id = node.tokenIds[offset] ?? -1;
    if (this.markers && id >= 0) return this.markers.get(id);
    const piece = node.pieces?.[offset];
    return piece && (piece[0] === 0x3c || piece[0] === 0x5b) ? markerSpelled(fromUtf8(piece)) : undefined;
  }

  textOf(node: TraceNode, from = 0, to = node.tokenIds.length): string {
    const start = Math.max(0, from);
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
