import { at, groupBy, memoised } from '../../../support/lists';
import { ellipsis } from '../../../support/words';
import { escapeRegExp, markersIn, type Profile, type Turn, turnOf } from '../../../template/profile';
import type { Marker } from '../../../template/recognise';
import { graphOf } from '../../../trace/graph';
import { Sequence } from '../../../trace/sequence';
import type { TokenAddress } from '../../../trace/trace';
import type { RuleInput } from '../../rule-input';
import { isCutByMask } from '../masks/sampled-span';
import { sampledRuns } from '../output/replies';

export interface JoinFault extends TokenAddress {
  /** `doubled` is wrong in any template. `headless` means that sampling began outside a reply's turn. */
  kind: 'doubled' | 'headless' | 'other';
  message: string;
  /** The reply that the join directly follows. */
  reply?: number;
  /** No join before it was as the profile says, so the profile itself may be wrong. */
  isFirstJoin: boolean;
}

/** Enough tokens to spell any separator and header. */
const LOOK_AHEAD = 16;

const show = (text: string) => (text ? JSON.stringify(ellipsis(text, 60)) : 'nothing');
const isCloser = (marker: Marker | undefined) => marker === 'stop' || marker === 'close' || marker === 'end';

const grammarOf = memoised((profile: Profile) => {
  const user = turnOf(profile, 'user');
  const shape = escapeRegExp(user?.open ?? '').replace('user', '[\\w.-]+');
  return {
    headed: profile.turns.filter(({ open }) => open).sort((a, b) => b.open.length - a.open.length),
    otherRole: profile.anyRole && user?.open.includes('user') ? new RegExp(`^${shape}`) : undefined,
    closerOf: new Map(profile.turns.map(({ close }) => [close, markersIn(close, profile.markers)[0] ?? ''])),
  };
});

/** All that a reader carries from one node to the next. */
class Progress {
  /** Undefined where it cannot be told, as before the first header. */
  turn?: Turn;
  /** Where the turn's text starts. Tokens before it have been read. */
  body = 0;
  /** The turn whose closer opened this reply. */
  openedBy?: Turn;
  lastReply?: number;
  goodJoins = 0;
  firstSystem?: string;
  firstPrefill?: string;
  /** The last position that has been looked at. */
  furthest = -1;
}

/** Follows one branch from turn to turn, by its control tokens and the edges of its sampled runs. */
class JoinReader extends Progress {
  readonly faults: JoinFault[] = [];
  private readonly reply: Turn;
  private readonly user: Turn;
  private readonly grammar: ReturnType<typeof grammarOf>;

  constructor(
    private readonly input: RuleInput,
    private readonly profile: Profile,
    private readonly sequence: Sequence,
  ) {
    super();
    this.grammar = grammarOf(profile);
    this.reply = turnOf(profile, 'assistant') ?? at(profile.turns, 0);
    this.user = turnOf(profile, 'user') ?? this.reply;
    // Headers in plain words, such as "User:", are only seen after a closer.
    if (!markersIn(this.user.open, profile.markers).length) this.turn = this.user;
  }

  /** `before` has, by node, the progress of earlier branches on reaching it. It goes on from the last that it shares. */
  read(before: Map<number, Progress>): this {
    const { spans } = this.sequence;
    const first = Math.max(
      0,
      spans.findLastIndex(({ nodeId }) => before.has(nodeId)),
    );
    Object.assign(this, before.get(at(spans, first).nodeId));
    for (const { node, nodeId, start, end } of spans.slice(first)) {
      // What has looked past this node holds only for this branch.
      if (this.furthest < end) before.set(nodeId, this.progress());
      const runs = node.sampled ? sampledRuns(node) : [];
      // The closer that is added to a cut reply comes first in the next node, where renderers count it as content.
      const isQuoted = (offset: number) => offset > 0 && node.isContent?.[offset] && node.message.role !== 'assistant';
      const controls = this.input.controlsOf(node).filter((offset) => !isQuoted(offset));
      let next = 0;
      const readUpTo = (limit: number) => {
        for (; (controls[next] ?? limit) < limit; next++) this.control(start + at(controls, next));
      };
      for (const [from, to] of runs) {
        readUpTo(from);
        this.startSampling(start + from);
        // What follows the last reply is read by no model, and is often padding.
        if (nodeId === this.sequence.lastNode && to === runs.at(-1)?.[1]) return this;
        const last = to - (this.token(start + to - 1).text.trim() || !this.marker(start + to - 2) ? 1 : 2);
        while ((controls[next] ?? last) < last) next++;
        // A server may spell its stop token as nothing.
        this.turn = this.token(start + to - 1).text && !node.missing ? this.reply : undefined;
        [this.lastReply, this.openedBy] = [nodeId, undefined];
        readUpTo(to);
        const after = this.nextNonBlank(start + to);
        if (start + to > this.body && this.turn && this.headerAt(after) && !this.isOpener(after)) this.open(after);
      }
      readUpTo(node.tokenIds.length);
    }
    return this;
  }

  private progress(): Progress {
    const { turn, body, openedBy, lastReply, goodJoins, firstSystem, firstPrefill, furthest } = this;
    return { turn, body, openedBy, lastReply, goodJoins, firstSystem, firstPrefill, furthest };
  }

  private token(position: number) {
    if (position > this.furthest) this.furthest = position;
    const { node, start } = this.sequence.spanAt(position);
    const offset = position - start;
    const text = offset >= 0 && position < this.sequence.length ? this.input.spellingAt(node, offset) : '';
    return { node, offset, text, isSampled: node.sampled && node.mask?.[offset] === 1 };
  }

  private marker(position: number): Marker | undefined {
    const { node, offset } = this.token(position);
    return this.input.markerAt(node, offset);
  }

  /** At least `length` characters from `position` on, and the position after them. */
  private ahead(position: number, length = 48): { text: string; end: number } {
    let [text, end] = ['', position];
    while (text.length < length && end < position + LOOK_AHEAD) text += this.token(end++).text;
    return { text, end };
  }

  private isOpener = (position: number) => /^(turn|handover)$/.test(this.marker(position) ?? '');

  private between = (from: number, to: number) =>
    Array.from({ length: Math.min(to - from, LOOK_AHEAD) }, (_, step) => this.token(from + step).text).join('');

  private nextNonBlank(position: number): number {
    let next = position;
    while (next < position + LOOK_AHEAD && /^\s+$/.test(this.token(next).text)) next++;
    return next;
  }

  private headerAt(position: number, lead = ''): Turn | undefined {
    const { text } = this.ahead(position, lead.length + (this.grammar.headed[0]?.open.length ?? 0) + 8);
    if (!text.startsWith(lead)) return undefined;
    const known = this.grammar.headed.find(({ open }) => text.startsWith(open, lead.length));
    const other = known ? undefined : this.grammar.otherRole?.exec(text.slice(lead.length))?.[0];
    return other ? { ...this.user, open: other } : known;
  }

  private fault(position: number, kind: JoinFault['kind'], message: string): void {
    const isFirstJoin = !this.goodJoins && this.lastReply === undefined;
    this.faults.push({ ...this.sequence.addressAt(position), kind, message, reply: this.lastReply, isFirstJoin });
    this.turn = undefined;
  }

  private control(position: number): void {
    if (position < this.body) return;
    const marker = this.marker(position);
    const { text, isSampled } = this.token(position);
    if (this.isOpener(position)) this.open(position);
    else if (isCloser(marker)) this.close(position);
    else if (isSampled || !this.turn) return;
    else if (marker === 'bos' && this.body)
      this.fault(position, 'doubled', `The start token ${show(text)} comes again between turns.`);
    else if (marker === 'think' && this.token(this.nextNonBlank(position + 1)).text === text)
      if (!this.token(this.nextNonBlank(position + 1)).isSampled)
        this.fault(position, 'doubled', `The prompt opens the reasoning twice with ${show(text)}.`);
  }

  /** At a header that no closer leads to. */
  private open(position: number): void {
    const { turn, reply } = this;
    const header = this.headerAt(position);
    const { text, isSampled } = this.token(position);
    const next = this.nextNonBlank(position + 1);
    const isDoubled = this.token(next).text === text;
    if (isDoubled || (isSampled && this.isOpener(next))) {
      const opening = isSampled
        ? `The reply stopped on ${show(text)}, which opens the next turn`
        : `A turn opens with ${show(text)}`;
      this.fault(next, 'doubled', `${opening}, and an extra ${show(this.token(next).text)} follows it.`);
      return;
    }
    // One result of several.
    if (turn?.role === 'tool' && turn.opensReply && header?.role === 'tool') return;
    const isEmpty = this.nextNonBlank(this.body) >= position;
    if (!header) this.wrongHeader(position);
    else if (turn === header && isEmpty && !this.openedBy)
      this.fault(position, 'doubled', `The header ${show(header.open)} is written twice.`);
    else if (this.openedBy?.inReply && !this.openedBy.reopensReply && isEmpty && header === reply)
      this.fault(
        position,
        'other',
        `The template goes on with the reply after a result, but this has ${show(header.open)}.`,
      );
    else if (turn?.close && !(turn === reply && (header.inReply || (this.openedBy && isEmpty)))) {
      const which = turn === reply ? 'reply' : `${turn.role} turn`;
      const message = `The ${which} before ${show(header.open)} runs into it with no stop token. The template closes it with ${show(turn.close)}.`;
      this.fault(position, 'other', message);
    } else if (turn === reply && header === reply && this.lastReply !== undefined)
      this.fault(position, 'other', 'No header opens the turn between this reply and the one before.');
    else if (turn) this.goodJoins++;
    if (header) this.enter(header, position, header.open.length);
  }

  private wrongHeader(position: number): void {
    const { text } = this.ahead(position, this.user.open.length + 8);
    const headers = this.grammar.headed.map(({ open }) => show(open)).join(', ');
    this.fault(position, 'other', `A turn opens with ${show(text)}. The template's headers are ${headers}.`);
  }

  private enter(header: Turn, position: number, length: number): void {
    this.body = this.ahead(position, length).end;
    // A header that starts with a marker is judged when that marker is reached.
    if (
      !this.token(this.body).isSampled &&
      !this.isOpener(this.body) &&
      this.ahead(position, length + header.open.length).text.startsWith(header.open, length)
    )
      this.fault(this.body, 'doubled', `The header ${show(header.open)} is written twice.`);
    if (header.role === 'system') {
      const text = this.ahead(position, length + 40)
        .text.slice(length, length + 40)
        .trim();
      const isRepeated = text === this.firstSystem || text.startsWith(this.profile.defaultSystem ?? '\0');
      if (isRepeated && this.lastReply !== undefined)
        this.fault(
          position,
          'other',
          `A system prompt comes again after a reply: ${show(text)}. The new messages seem to have been rendered as a conversation of their own.`,
        );
      this.firstSystem ??= text;
    }
    [this.turn, this.openedBy, this.lastReply] = [header, undefined, undefined];
  }

  private close(position: number): void {
    const { turn, reply } = this;
    if (!turn) return;
    const { text, isSampled } = this.token(position);
    const marker = this.marker(position);
    const closer = this.grammar.closerOf.get(turn.close) ?? '';
    const separator = turn.close.slice(turn.close.indexOf(closer) + closer.length);
    // Harmony samples one stop after an answer, and writes another closer in history.
    const isOnlySampled = text === this.profile.stops[0] && !isSampled;
    const endsReply =
      (marker === 'stop' && !isOnlySampled) || (marker === 'close' && this.profile.reasoning?.[1].startsWith(text));
    if (text !== closer && !(turn === reply && closer && endsReply)) {
      // Anywhere but before a header, it is part of the text.
      if (marker === 'close' || !this.headerAt(this.nextNonBlank(position + 1))) return;
      if (!isSampled) {
        this.fault(position, 'other', `A turn is closed with ${show(text)}. The template has ${show(turn.close)}.`);
        return;
      }
    }
    const next = this.nextNonBlank(position + 1);
    const following = this.token(next);
    if (turn.opensReply ? following.text === text : isCloser(this.marker(next)) && !following.isSampled) {
      const after = `${isSampled ? 'the sampled ' : ''}${show(text)}`;
      this.fault(
        next,
        'doubled',
        `The turn is closed twice: an extra end token ${show(following.text)} follows ${after}.`,
      );
    } else if (turn.opensReply) {
      [this.turn, this.openedBy, this.body] = [reply, turn, position + 1];
      this.goodJoins++;
    } else this.afterCloser(position + 1, separator);
  }

  private afterCloser(position: number, separator: string): void {
    const expected = this.headerAt(position, separator);
    if (expected) {
      this.goodJoins++;
      this.enter(expected, position, separator.length + expected.open.length);
      return;
    }
    const next = this.nextNonBlank(position);
    const { node, offset, isSampled } = this.token(next);
    const marker = this.marker(next);
    const closed = `after ${show(this.token(position - 1).text)}`;
    if (this.headerAt(next)) {
      const gap = this.between(position, next);
      this.fault(
        next,
        'other',
        `The turn before this one has ${show(gap)} after its stop token. The template has ${show(separator)}.`,
      );
    } else if (isSampled) {
      const header = this.reply.open ? ` The template opens a reply with ${show(this.reply.open)}.` : '';
      this.fault(next, 'headless', `Sampling began after a closed turn, with no header: it starts ${closed}.${header}`);
    } else if (marker === 'bos') this.control(next);
    // A header that is misspelt is reported when its marker is reached. An unknown marker may open a kind of turn that the profile lacks.
    else if (this.input.controlsOf(node).includes(offset) && !this.isInsideTurns(next)) this.turn = undefined;
    else
      this.fault(
        next,
        'other',
        `No header opens the turn ${closed}: it starts with ${show(this.ahead(next, 24).text)}.`,
      );
  }

  /** Whether a control token is one that the template writes only after a header. */
  private isInsideTurns(position: number): boolean {
    const { text } = this.token(position);
    const { turns, result = [], reasoning = [], call = [] } = this.profile;
    const isWithin = [...result, ...reasoning, ...call].some((markup) => markup.includes(text));
    const isPaired = text.startsWith('<') && this.input.spellings.has(text.replace('<', '</'));
    return !this.isOpener(position) && (isWithin || isPaired || turns.some(({ open }) => open.includes(text)));
  }

  /** A trainer's row has one thinking setting, so what opened the reasoning for its first reply belongs after every header. */
  private comparePrefill(position: number): void {
    if (!isCutByMask(this.token(position).node)) return;
    const start = this.nextNonBlank(this.body);
    const prefill =
      start < position && /^think/.test(this.marker(start) ?? '') ? this.between(this.body, position) : '';
    this.firstPrefill ??= prefill;
    if (this.firstPrefill && start >= position)
      this.fault(
        position,
        'other',
        `The first reply's header is followed by ${show(this.firstPrefill)}, and this one's is not.`,
      );
  }

  private startSampling(position: number): void {
    const { turn, reply, user } = this;
    if (turn === reply && !this.openedBy && this.lastReply === undefined) this.comparePrefill(position);
    if (!turn || turn === reply || this.headerAt(position) === reply) return;
    const lacking = turn.opensReply ? turn.close : user.close + reply.open;
    const message = `Sampling began inside the turn that ${show(turn.open)} opens, with no header for the reply. The template has ${show(lacking || user.close)} before a reply.`;
    this.fault(position, 'headless', message);
  }
}

/** Every place where a rollout's turns are not joined as its profile joins them. */
export const joinFaults = memoised((input: RuleInput): JoinFault[] => {
  const { trace, profile } = input;
  if (!profile) return [];
  const replies = new Set(input.replies.flatMap(({ id, node }) => (node.mask?.includes(1) ? id : [])));
  /** By node, the last reply on the path to it. */
  const lastReplies: (number | undefined)[] = [];
  const lacksIds: boolean[] = [];
  trace.nodes.forEach(({ parent, provenance }, id) => {
    lacksIds.push(provenance?.promptIds === 'unknown' || (parent !== null && at(lacksIds, parent)));
    lastReplies.push(replies.has(id) ? id : parent === null ? undefined : lastReplies[parent]);
  });
  const ends = new Set(graphOf(trace).leaves.flatMap((leaf) => lastReplies[leaf] ?? []));
  const before = new Map<number, Progress>();
  const faults = [...ends].flatMap((end) =>
    lacksIds[end] ? [] : new JoinReader(input, profile, new Sequence(trace, end)).read(before).faults,
  );
  return Array.from(groupBy(faults, ({ node, offset }) => `${node} ${offset}`).values(), (same) => at(same, 0));
});
