import { writeChatMessage } from '../protocols/chat/message';
import { fromUtf8 } from '../support/bytes';
import { asObject, type JsonObject, tryParseJson, withoutUndefined } from '../support/json';
import { errorText } from '../support/words';
import { deriveProfile } from '../template/derive-profile';
import type { TemplateFiles } from '../template/files';
import type { Profile } from '../template/profile';
import { ChatTemplate, type RenderInput, TemplateError } from '../template/render';
import { type Message, messageText } from '../trace/message';
import { type Encoder, standInEncoder } from './encoder';
import { type Conversation, QUESTION, SCENARIOS, upTo } from './scenarios';

const REASONING_FIELDS = ['reasoning_content', 'thinking', 'reasoning', 'parts'] as const;
export const THINKING_SWITCHES = ['enable_thinking', 'thinking'];
/** For a template that comes without its `tokenizer_config.json`. */
export const STAND_IN_TOKENS = { bos_token: '<bos_token>', eos_token: '<eos_token>' };

/** The shapes in which messages are handed to a template. */
export interface Dialect {
  content: 'string' | 'parts';
  arguments: 'object' | 'string';
  /** A message's field, a part of its content, or markup in its text. */
  reasoning?: (typeof REASONING_FIELDS)[number] | 'inline';
  /** Beside a call that has no text. */
  nullContent?: boolean;
  asGiven?: boolean;
}

/** Undefined where the template refuses. One that had to be stopped ends the audit. */
export function unlessRefused<T>(render: () => T): T | undefined {
  try {
    return render();
  } catch (error) {
    if (error instanceof TemplateError && error.kind !== 'limit') return undefined;
    throw error;
  }
}

const MOST_CHARACTERS_KEPT = 2 ** 25;

/** Starts afresh when it is full. */
class Memo<T> {
  private readonly values = new Map<string, T>();
  private characters = 0;

  get(key: string, compute: () => T): T {
    const known = this.values.get(key);
    if (known !== undefined) return known;
    this.characters += key.length;
    if (this.characters > MOST_CHARACTERS_KEPT) {
      this.values.clear();
      this.characters = key.length;
    }
    const value = compute();
    this.values.set(key, value);
    return value;
  }
}

/** A template under audit, with all that has been learnt of it. */
export class Subject {
  readonly template: ChatTemplate;
  readonly profile?: Profile;
  readonly whyNoProfile?: string;
  readonly encoder: Encoder;
  readonly dialect: Dialect = { content: 'string', arguments: 'object' };
  /** One moment for every render, so that midnight cannot break a prefix. */
  readonly now = new Date();
  private readonly rendered = new Memo<string | TemplateError>();
  private readonly encoded = new Memo<number[]>();

  constructor(
    readonly files: TemplateFiles,
    encoder?: Encoder,
  ) {
    const named = Object.keys(files.tokens).length ? files : { ...files, tokens: STAND_IN_TOKENS };
    this.template = new ChatTemplate(named);
    try {
      this.profile = deriveProfile(named, encoder?.vocabulary);
    } catch (error) {
      this.whyNoProfile = errorText(error);
    }
    this.encoder = encoder ?? standInEncoder(this.profile?.markers);
    this.learnDialect();
  }

  private learnDialect() {
    const thinking = new View(this, Object.fromEntries(THINKING_SWITCHES.map((name) => [name, true])));
    const shows = (conversation: Conversation, text: string | undefined, dialect: Partial<Dialect>) =>
      text !== undefined && unlessRefused(() => thinking.history(conversation, dialect))?.includes(text);
    const asked = upTo(SCENARIOS.chat, 1);
    if (!shows(asked, messageText(QUESTION), {}) && shows(asked, messageText(QUESTION), { content: 'parts' }))
      this.dialect.content = 'parts';
    const called = upTo(SCENARIOS.tool, 2);
    if (!shows(called, 'Tromso', {}) && shows(called, 'Tromso', { arguments: 'string' }))
      this.dialect.arguments = 'string';
    const reasoned = [upTo(SCENARIOS.reasoning, 2), upTo(SCENARIOS['tool-reasoning'], 2)];
    // A template that prints a list of parts as Python shows the reasoning too, without having read it.
    const printsParts = reasoned.some((each) => shows(each, "'type': 'thinking'", { reasoning: 'parts' }));
    this.dialect.reasoning =
      REASONING_FIELDS.filter((field) => field !== 'parts' || !printsParts).find((reasoning) =>
        reasoned.some((each) => shows(each, each.messages[1]?.reasoning, { reasoning, asGiven: true })),
      ) ??
      (this.profile?.reasoning && 'inline');
  }

  /** The checks ask for the same few renders many times. */
  render(input: RenderInput): string {
    const known = this.rendered.get(JSON.stringify(input), () => {
      try {
        return this.template.render(input);
      } catch (error) {
        if (error instanceof TemplateError) return error;
        throw error;
      }
    });
    if (typeof known !== 'string') throw known;
    return known;
  }

  encode = (text: string) => this.encoded.get(text, () => this.encoder.encode(text));

  spell = (ids: number[]) => fromUtf8(this.encoder.vocabulary.decode(ids));

  /** The thought as a model writes it, where the template does not show how. */
  inlineReasoning(thought: string): string {
    const [open, close] = this.profile?.reasoning ?? [];
    return open ? `${open}\n${thought}\n${close}\n\n` : '';
  }
}

/** A template with its arguments chosen. */
export class View {
  constructor(
    readonly subject: Subject,
    readonly kwargs: JsonObject,
  ) {}

  with = (more: JsonObject) => new View(this.subject, { ...this.kwargs, ...more });

  input({ messages, tools }: Conversation, addGenerationPrompt: boolean, shapes?: Partial<Dialect>): RenderInput {
    const dialect = { ...this.subject.dialect, ...shapes };
    return {
      messages: messages.map((message) => this.write(message, dialect)),
      tools: tools.map((tool) => ({ type: 'function', function: withoutUndefined({ ...tool }) })),
      kwargs: this.kwargs,
      addGenerationPrompt,
      asGiven: dialect.asGiven,
      now: this.subject.now,
    };
  }

  /** Ends with the generation prompt. */
  prompt = (conversation: Conversation, shapes?: Partial<Dialect>) =>
    this.subject.render(this.input(conversation, true, shapes));

  history = (conversation: Conversation, shapes?: Partial<Dialect>) =>
    this.subject.render(this.input(conversation, false, shapes));

  private write(message: Message, dialect: Dialect): JsonObject {
    const { reasoning, toolCalls, name } = message;
    const thought = reasoning ? dialect.reasoning : undefined;
    const text = (thought === 'inline' ? this.subject.inlineReasoning(reasoning ?? '') : '') + messageText(message);
    const hasMedia = Array.isArray(message.content) && message.content.some(({ type }) => type !== 'text');
    const content = () => {
      if (hasMedia) return writeChatMessage(message).content;
      if (thought === 'parts')
        return [
          { type: 'thinking', thinking: reasoning },
          { type: 'text', text },
        ];
      if (dialect.nullContent && toolCalls && !text) return null;
      return dialect.content === 'parts' ? [{ type: 'text', text }] : text;
    };
    return withoutUndefined({
      role: message.role,
      content: content(),
      ...(thought && thought !== 'inline' && thought !== 'parts' && { [thought]: reasoning }),
      name,
      tool_call_id: message.toolCallId,
      tool_calls: toolCalls?.map(({ id, name, arguments: given }) => ({
        id,
        type: 'function',
        function: { name, arguments: (dialect.arguments === 'object' && asObject(tryParseJson(given))) || given },
      })),
    });
  }
}
