import type { Tokenizer } from '@huggingface/tokenizers';
import { writeChatMessage } from '../../core/protocols/chat/message';
import { commonPrefixLength, toByteString, toUtf8 } from '../../core/support/bytes';
import { type JsonObject, tryParseJson } from '../../core/support/json';
import { at, lastAtMost } from '../../core/support/lists';
import { ShapeError } from '../../core/support/shape-error';
import { errorText } from '../../core/support/words';
import type { ChatTemplate } from '../../core/template/render';
import type { Vocabulary } from '../../core/tokenizer/vocabulary';
import { deriveSpans } from '../../core/trace/derive-spans';
import { type Message, messageText } from '../../core/trace/message';
import type { MessageSpan } from '../../core/trace/turn';

export interface Conversation {
  messages: Message[];
  tools?: unknown[];
  kwargs?: JsonObject;
}

/** Templates expect text, and tool arguments as objects. */
function forTemplate(message: Message): JsonObject {
  const calls = message.toolCalls?.map(({ id, name, arguments: text }) => ({
    id,
    type: 'function',
    function: { name, arguments: tryParseJson(text) ?? text },
  }));
  return { ...writeChatMessage(message), content: messageText(message), ...(calls && { tool_calls: calls }) };
}

/** The model's own chat template and tokenizer. */
export class PromptRenderer {
  readonly takesTools: boolean;

  constructor(
    private readonly template: ChatTemplate,
    private readonly tokenizer: Tokenizer,
    private readonly vocabulary: Vocabulary,
  ) {
    this.takesTools = /\btools\b/.test(template.files.toolSource ?? template.files.source);
  }

  encode(text: string, addSpecialTokens = false): number[] {
    return this.tokenizer.encode(text, { add_special_tokens: addSpecialTokens }).ids;
  }

  render({ messages, tools, kwargs }: Conversation, addGenerationPrompt = true): string {
    try {
      return this.template.render({ messages: messages.map(forTemplate), tools, kwargs, addGenerationPrompt });
    } catch (error) {
      throw new ShapeError('messages', `the chat template refused them (${errorText(error)})`);
    }
  }

  /** Which of the prompt's `ids` each message gave, and which of those are its content rather than the template's. */
  attribute(conversation: Conversation, ids: number[]): { spans: (MessageSpan | null)[]; isContent: Uint8Array } {
    const { messages } = conversation;
    const pieces = ids.map((id) => this.vocabulary.bytesOf(id) ?? new Uint8Array());
    const generationStart = this.encode(this.render(conversation, false)).length;
    const opener = ids[generationStart] ?? -1;
    if (!this.vocabulary.isSpecial(opener)) return deriveSpans(messages, pieces);

    // A template may render a message differently once others follow, but it opens as many turns up to there.
    const openersIn = (some: number[]) => some.flatMap((id, position) => (id === opener ? position : []));
    const turns = openersIn(ids);
    const isContent = new Uint8Array(ids.length);
    let previousEnd = 0;
    const spans = messages.map((message, position): MessageSpan => {
      const upTo = this.encode(this.render({ ...conversation, messages: messages.slice(0, position + 1) }, false));
      const opened = openersIn(upTo);
      const quoted = position ? 0 : openersIn(this.encode(messageText(message))).length;
      const start = position ? previousEnd : (turns[opened.length - 1 - quoted] ?? 0);
      const lastTurn = turns[opened.length - 1] ?? start;
      const nextTurn = turns[opened.length] ?? generationStart;
      const sharesTurn = message.role === 'tool' && messages[position + 1]?.role === 'tool';
      const own = sharesTurn
        ? lastTurn + commonPrefixLength(upTo.slice(opened.at(-1)), ids.slice(lastTurn, nextTurn))
        : nextTurn;
      previousEnd = Math.max(start, own);
      const [from, to] = this.contentIn(message, ids.slice(start, previousEnd), opener);
      isContent.fill(1, start + from, start + to);
      return [start, previousEnd];
    });
    return { spans, isContent };
  }

  /** Of a reply, all that a model would have sampled: from after the role tag through the end-of-turn token. */
  private contentIn(message: Message, ids: number[], opener: number): MessageSpan {
    const pieces = ids.map((id) => toByteString(this.vocabulary.decode([id])));
    const starts = [0];
    for (const piece of pieces) starts.push(at(starts, starts.length - 1) + piece.length);
    const text = pieces.join('');
    const tagEnd = ids[0] === opener ? text.indexOf('\n') + 1 : 0;
    if (message.role === 'assistant')
      return [lastAtMost(starts, tagEnd), ids.findLastIndex((id) => this.vocabulary.isSpecial(id)) + 1];

    const content = messageText(message);
    for (const wanted of [content, content.normalize(), content.trim()]
      .filter(Boolean)
      .map((each) => toByteString(toUtf8(each)))) {
      for (let found = text.indexOf(wanted, tagEnd); found >= 0; found = text.indexOf(wanted, found + 1)) {
        const first = lastAtMost(starts, found);
        const isInsideMarker = this.vocabulary.isSpecial(at(ids, first)) && !wanted.startsWith(at(pieces, first));
        if (!isInsideMarker) return [first, lastAtMost(starts, found + wanted.length - 1) + 1];
      }
    }
    return [0, 0];
  }
}
