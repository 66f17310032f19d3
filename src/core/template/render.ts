import { Environment, Template } from '@huggingface/jinja';
import type { JsonObject } from '../support/json';
import { errorText } from '../support/words';
import type { TemplateFiles } from './files';
import { BoundedInterpreter, type Limits, OverLimit, PythonInterpreter, type Syntax } from './interpreter';
import { PythonError, strftime } from './python-values';

/** What `apply_chat_template` takes. Messages are as the template sees them, so tool arguments are usually objects. */
export interface RenderInput {
  messages: JsonObject[];
  tools?: unknown[];
  kwargs?: JsonObject;
  addGenerationPrompt?: boolean;
  /** Leaves out what `transformers` does to messages first, as plain Jinja and its older releases do. */
  asGiven?: boolean;
  /** What `strftime_now` prints. */
  now?: Date;
}

export class TemplateError extends Error {
  override name = 'TemplateError';

  /**
   * `raised`: it refuses this input, and would in Python. `unsupported`: it is not valid Jinja, or needs something that
   * this renderer lacks, so what Python gives is unknown. `limit`: it was stopped.
   */
  constructor(
    readonly kind: 'raised' | 'unsupported' | 'limit',
    message: string,
  ) {
    super(message);
  }
}

const GENERATION_TAG = /(\{%-?\s*)(end)?generation(\s*-?%\})/g;
/** Noncharacters, which no text holds. */
const [MARK_START, MARK_END] = ['\ufdd0', '\ufdd1'];
/** As in Jinja's sandbox. */
const LONGEST_RANGE = 100_000;
const CONSTANTS = { true: true, false: false, none: null, True: true, False: false, None: null };

function compile(source: string): Syntax {
  const prepared = source
    .replace(/\r\n?/g, '\n')
    .replace(GENERATION_TAG, (_tag, open, end, close) => `${open}${end ? 'endfilter' : 'filter generation'}${close}`);
  try {
    return new Template(prepared).parsed as unknown as Syntax;
  } catch (error) {
    // The parser reads past its last token when a block is never closed.
    const cause = error instanceof TypeError ? 'it ends inside a tag or a block' : errorText(error);
    throw new TemplateError('unsupported', `it cannot be parsed: ${cause}`);
  }
}

function range(first: number, second?: number, step = 1): number[] {
  const [start, stop] = second === undefined ? [0, first] : [first, second];
  const length = Math.max(0, Math.ceil((stop - start) / step));
  if (!(length <= LONGEST_RANGE)) throw new OverLimit(`it asks for a range of over ${LONGEST_RANGE}`);
  return Array.from({ length }, (_, index) => start + index * step);
}

/** `transformers` drops a message's null fields, and gives its reasoning under the names that templates read. */
function normalise(message: JsonObject): JsonObject {
  const kept = Object.fromEntries(Object.entries(message).filter(([, value]) => value != null));
  const reasoning = kept.reasoning_content ?? kept.thinking ?? kept.reasoning;
  return reasoning === undefined ? kept : { thinking: reasoning, ...kept, reasoning_content: reasoning };
}

function limitsFor({ messages, tools }: RenderInput): Limits {
  const size = JSON.stringify([messages, tools]).length;
  return { steps: 1e6 + 50 * size + 100 * messages.length ** 2, length: 200_000 + 16 * size, milliseconds: 10_000 };
}

/** A chat template, rendered as `transformers` renders it. It is untrusted, so its work and output are bounded. */
export class ChatTemplate {
  /** The variables that it has read so far and that had no value. Its switches are among them. */
  readonly unsetNames = new Set<string>();
  private readonly program: Syntax;
  private readonly toolProgram?: Syntax;
  private stopped?: TemplateError;

  /** Throws a `TemplateError` if it cannot be parsed. */
  constructor(readonly files: Pick<TemplateFiles, 'source' | 'toolSource' | 'tokens'>) {
    this.program = compile(files.source);
    if (files.toolSource !== undefined) this.toolProgram = compile(files.toolSource);
  }

  /** Throws a `TemplateError`. A template that has once been stopped is not run again. */
  render(input: RenderInput): string {
    return this.run(input);
  }

  /** As transformers.js renders it. */
  renderAsJavaScript(input: RenderInput): string {
    return this.run(input, undefined, BoundedInterpreter);
  }

  /** With the stretches of the text that `{% generation %}` marks as the model's own. */
  renderMarked(input: RenderInput): { text: string; marked: [start: number, end: number][] } {
    const [before = '', ...blocks] = this.run(input, (text) => MARK_START + text + MARK_END).split(MARK_START);
    let text = before;
    const marked = blocks.map((block): [number, number] => {
      const start = text.length;
      text += block.replaceAll(MARK_END, '');
      return [start, block.includes(MARK_END) ? start + block.indexOf(MARK_END) : text.length];
    });
    return { text, marked };
  }

  private run(
    input: RenderInput,
    generated = (text: string) => text,
    Interpreter: typeof BoundedInterpreter = PythonInterpreter,
  ): string {
    if (this.stopped) throw this.stopped;
    const tools = input.tools?.length ? input.tools : null;
    const variables = {
      raise_exception: (message: unknown) => {
        throw new PythonError(String(message));
      },
      range,
      strftime_now: (format: string) => strftime(input.now ?? new Date(), format),
      documents: null,
      ...this.files.tokens,
      ...input.kwargs,
      ...CONSTANTS,
      messages: input.asGiven ? input.messages : input.messages.map(normalise),
      tools,
      add_generation_prompt: input.addGenerationPrompt ?? false,
    };
    try {
      const scope = new Environment();
      for (const [name, value] of Object.entries(variables)) scope.set(name, value);
      const program = (tools && this.toolProgram) ?? this.program;
      return new Interpreter(scope, limitsFor(input), { generated, unset: this.unsetNames }).renderBlock(
        program.body,
        scope,
      );
    } catch (error) {
      if (error instanceof PythonError) throw new TemplateError('raised', error.message);
      if (!(error instanceof OverLimit || error instanceof RangeError))
        throw new TemplateError('unsupported', errorText(error));
      const cause = error instanceof OverLimit ? error.message : 'it nests too deep or writes too much';
      this.stopped = new TemplateError('limit', `it was stopped, because ${cause}`);
      throw this.stopped;
    }
  }
}
