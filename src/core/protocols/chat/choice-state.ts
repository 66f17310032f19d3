import { commonPrefixLength, concatBytes, fromUtf8 } from '../../support/bytes';
import { asString, dig, type JsonObject, tryParseJson } from '../../support/json';
import { ellipsis } from '../../support/words';
import type { Message, ToolCall } from '../../trace/message';
import { checkForLeak, type FaultLog } from '../faults';
import type { Delta, Fragment } from './chunk';
import { splitThinking } from './message';
import { type TextDelta, TokenLog } from './token-log';
import type { TrainingArrays } from './training-metadata';

/** One choice of a Chat reply as it accumulates. */
export class ChoiceState {
  readonly tokens: TokenLog;
  readonly arrays: TrainingArrays = {};
  finishReason?: string;
  /** The stop string or id that ended it, from servers that say. */
  matchedStop?: string | number;
  cutAtLimit = false;
  /** The object that has its weight versions, from servers that say. */
  versionsIn?: unknown;
  content = '';
  reasoning = '';
  reasoningField: 'reasoning' | 'reasoning_content' = 'reasoning_content';
  private role?: string;
  private refusal = '';
  private readonly calls = new Map<number, ToolCall & { frame: number }>();
  private readonly firstFrame: number;
  private lastTextFrame = 0;

  constructor(
    readonly index: number,
    private readonly faults: FaultLog,
    dropsAlternatives: boolean,
  ) {
    this.tokens = new TokenLog(faults, dropsAlternatives);
    this.firstFrame = faults.frame;
  }

  /** Returns the last piece of output in the delta, if it had any. `whole` is for a non-streamed message. */
  add(delta: Delta, whole: boolean): TextDelta | undefined {
    let textDelta: TextDelta | undefined;
    this.role ||= delta.role;
    this.refusal += delta.refusal ?? '';
    const detailed = delta.reasoning_details?.map((detail) => asString(dig(detail, 'text') ?? dig(detail, 'summary')));
    const { content, thinking } = Array.isArray(delta.content)
      ? splitThinking(delta.content)
      : { content: delta.content, thinking: '' };
    const reasoning = delta.reasoning || delta.reasoning_content || detailed?.join('') || thinking;
    if (reasoning) {
      if (delta.reasoning && !delta.reasoning_content && this.reasoningField !== 'reasoning') {
        this.reasoningField = 'reasoning';
        this.faults.add(
          'reasoning-field-renamed',
          'Reasoning is in "reasoning"; clients that read "reasoning_content" miss it.',
        );
      }
      this.reasoning += reasoning;
      textDelta = { channel: 'reasoning', text: reasoning };
    }
    if (content) {
      this.content += content;
      this.lastTextFrame = this.faults.frame;
      textDelta = { channel: 'content', text: content };
    }
    delta.tool_calls?.forEach((fragment, position) => {
      textDelta = this.addFragment(whole ? { ...fragment, index: position } : fragment);
    });
    return textDelta;
  }

  get hasReply(): boolean {
    return Boolean(this.content || this.reasoning || this.calls.size);
  }

  message(): Message {
    const calls = [...this.calls].sort(([a], [b]) => a - b);
    return {
      role: 'assistant',
      content: this.content || this.refusal,
      reasoning: this.reasoning || undefined,
      toolCalls: calls.length
        ? calls.map(([, { id, name, arguments: text }]) => ({ id, name, arguments: text }))
        : undefined,
    };
  }

  check(request: JsonObject, streamed: boolean, finishFrame: number): void {
    if (streamed && !this.role) {
      this.faults.add(
        'role-missing',
        `No delta of choice ${this.index} has a role, which makes the openai client throw.`,
        this.firstFrame,
      );
    }
    checkForLeak(this.content, this.faults, this.lastTextFrame);
    if (streamed && request.logprobs === true && !request.stop) this.checkTextAgainstTokens();
    const isForced = request.tool_choice === 'required' || dig(request, 'tool_choice', 'function');
    if (this.calls.size && this.finishReason === 'stop' && !isForced) {
      this.faults.add('finish-reason-mismatch', 'There are tool calls, but the finish reason is "stop".', finishFrame);
    }
    if (this.finishReason === 'length') return;
    for (const [index, call] of this.calls) {
      if (!call.name) this.faults.add('stream-tool-delta', `Tool call ${index} never got a name.`, call.frame);
      else if (call.arguments.trim() && tryParseJson(call.arguments) === undefined) {
        const message = `The arguments of tool call ${index} are not one JSON value: ${ellipsis(call.arguments, 120)}`;
        this.faults.add('stream-tool-delta', message, call.frame);
      }
    }
  }

  /** Only where every token has its true bytes and no parser took part, since the two may rightly differ otherwise. */
  private checkTextAgainstTokens(): void {
    const { pieces, missing } = this.tokens.snapshot() ?? {};
    if (!pieces || missing || this.reasoning || this.calls.size || pieces.includes(undefined)) return;
    const spelled = fromUtf8(concatBytes(pieces as Uint8Array[]));
    const text = this.content.trim();
    if (/[\ufffdĠĊ▁]/.test(spelled + text) || spelled.includes(text) || text.includes(spelled.trim())) return;
    const differsAt = commonPrefixLength(text, spelled.trim());
    const quote = (whole: string) => JSON.stringify(whole.slice(differsAt, differsAt + 20));
    this.faults.add(
      'stream-differs',
      `From character ${differsAt} the text reads ${quote(text)}, but its tokens spell ${quote(spelled.trim())}.`,
      this.lastTextFrame,
    );
  }

  private addFragment({ index: given, id, function: part }: Fragment): TextDelta {
    const index = given ?? this.guessIndex(id, part?.name);
    const call = this.calls.get(index) ?? { id: '', name: '', arguments: '', frame: 0 };
    this.calls.set(index, call);
    if (id && call.id && id !== call.id) {
      this.faults.add('stream-tool-delta', `Tool call ${index} has two ids: ${call.id}, then ${id}.`);
    }
    if (call.name && part?.name === '') {
      this.faults.add('tool-name-blanked', `A later fragment of tool call ${index} has an empty name.`);
    }
    const written = part?.arguments ?? '';
    const text = typeof written === 'string' ? written : JSON.stringify(written);
    call.id ||= id ?? '';
    call.name ||= part?.name ?? '';
    call.arguments += text;
    call.frame = this.faults.frame;
    return { channel: `tool ${index} ${call.arguments.length > 1 ? 'arguments' : 'name'}`, text };
  }

  private guessIndex(id: string | undefined, name: string | undefined): number {
    this.faults.add(
      'tool-index-missing',
      'A tool-call fragment has no index, so calls are told apart by id and order.',
    );
    const known = [...this.calls].find(([, call]) => id && call.id === id)?.[0];
    return known ?? (id || name ? this.calls.size : Math.max(0, this.calls.size - 1));
  }
}
