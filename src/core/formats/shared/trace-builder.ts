import { readLogprobEntries } from '../../protocols/chat/logprob-entries';
import { TokenLog } from '../../protocols/chat/token-log';
import { FaultLog } from '../../protocols/faults';
import { at } from '../../support/lists';
import { commitTurn, replyNode } from '../../trace/commit';
import { pathTo } from '../../trace/graph';
import { type Message, rawPrompt, sameMessage, sameTools, type Tool } from '../../trace/message';
import type { TraceNode } from '../../trace/node';
import { emptyTrace, type ModelCall, type Trace } from '../../trace/trace';
import type { CompletionTokens, Turn } from '../../trace/turn';

const NO_IDS = new Int32Array();
const NO_FLAGS = new Uint8Array();

/** A message whose tokens the file does not have. */
export const textNode = (message: Message): TraceNode => ({
  parent: null,
  message,
  sampled: false,
  tokenIds: NO_IDS,
  mask: NO_FLAGS,
  values: {},
  provenance: { promptIds: 'unknown', spans: 'unknown' },
});

/** A node of an outline, whose tokens are left unread. */
export const outlineNode = (message: Message, sampled: boolean): TraceNode => ({
  parent: null,
  message,
  sampled,
  tokenIds: NO_IDS,
  values: {},
});

/** The tokens that OpenAI-style logprob entries describe, most often by their text alone. */
export function readDescribedTokens(entries: unknown, path: string): CompletionTokens | undefined {
  const tokens = new TokenLog(new FaultLog());
  tokens.add(undefined, readLogprobEntries(entries, path), undefined);
  return tokens.snapshot();
}

/**
 * Builds a trace from a conversation told in order. `commitTurn` copies the graph, which would be quadratic over a long
 * transcript, so a turn that has no prompt ids and only continues the current path is appended without it.
 */
export class TraceBuilder {
  private nodes: TraceNode[] = [];
  private readonly calls: ModelCall[] = [];
  private history: Message[] = [];
  /** The nodes of the first messages of `history`; the rest have none yet. */
  private path: number[] = [];
  private leftPath = false;

  constructor(private tools: Tool[] = []) {}

  add(message: Message): void {
    this.history.push(message);
  }

  /** For files that keep no calls: each assistant message stands for one. */
  addTranscript(messages: Message[], call: ModelCall = {}): void {
    for (const message of messages) {
      if (message.role === 'assistant') this.answer({ reply: message, call });
      else this.add(message);
    }
  }

  /** Replaces the conversation so far, for files that repeat it with each call. */
  resume(messages: Message[], tools = this.tools): void {
    const toolsAgree = tools === this.tools || sameTools(tools, this.tools);
    const holds = (depth: number) => {
      const known = at(this.history, depth);
      const given = messages[depth];
      return known === given || (given !== undefined && sameMessage(known, given));
    };
    let kept = 0;
    while (toolsAgree && kept < this.path.length && holds(kept)) kept++;
    this.leftPath ||= kept < this.path.length;
    this.path.length = kept;
    this.history = [...messages];
    this.tools = tools;
  }

  /** Starts again from a new root, keeping the messages that no call has seen. */
  restart(): void {
    this.appendPending();
    this.history = [];
    this.path = [];
  }

  /** Token arrays must have been checked for length. `amend` adds what only this format knows of the reply. */
  answer(turn: Pick<Turn, 'reply' | 'call' | 'prompt' | 'completion'>, amend?: (node: TraceNode) => TraceNode): void {
    const { reply, call, prompt, completion } = turn;
    if (prompt || this.leftPath) {
      const before = { ...emptyTrace(''), nodes: this.nodes };
      const { trace, assistantNode } = commitTurn(before, { ...turn, messages: this.history, tools: this.tools });
      this.nodes = [...trace.nodes];
      this.path = pathTo(trace, assistantNode);
      this.leftPath = false;
    } else {
      this.appendPending();
      const node = completion ? replyNode(completion) : textNode(reply);
      this.append({ ...node, message: reply, sampled: true, timestamp: call.end });
    }
    const node = this.nodes.length - 1;
    if (amend) this.nodes[node] = amend(at(this.nodes, node));
    this.history.push(reply);
    this.calls.push({ ...call, node });
  }

  /** For files that say only how the rollout as a whole ended. */
  setLastFinishReason(reason: string | undefined): void {
    const last = this.calls.at(-1);
    if (last) last.finishReason ??= reason;
  }

  fail(call: ModelCall): void {
    this.calls.push(call);
  }

  /** Adds what a final transcript has after its last reply, such as a tool result that no call saw. */
  addEnding(transcript: Message[]): void {
    const lastReply = transcript.findLastIndex(({ role }) => role === 'assistant');
    const ending = transcript.slice(lastReply + 1);
    if (!ending.length) return;
    const reply = transcript[lastReply];
    const tip = this.history.at(-1);
    this.resume(reply && tip && sameMessage(reply, tip) ? [...this.history, ...ending] : transcript);
  }

  build(id: string): Trace {
    this.appendPending();
    const { nodes, calls, tools } = this;
    return { ...emptyTrace(id), nodes, calls, tools, model: calls.find((call) => call.model)?.model };
  }

  private appendPending(): void {
    for (const message of this.history.slice(this.path.length)) this.append(textNode(message));
  }

  private append(node: TraceNode): void {
    const parent = this.path.at(-1) ?? null;
    this.path.push(this.nodes.length);
    this.nodes.push({ ...node, parent, tools: parent === null ? this.tools : undefined });
  }
}

/** A rollout that a trainer saved as decoded text. The prompt is already rendered, so it is no `user` message. */
export function decodedTextTrace(id: string, prompt: string, completion: string): Trace {
  const builder = new TraceBuilder();
  builder.addTranscript([rawPrompt(prompt), { role: 'assistant', content: completion }]);
  return builder.build(id);
}
