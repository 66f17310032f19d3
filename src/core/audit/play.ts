import { commonPrefixLength } from '../support/bytes';
import { asObject, tryParseJson } from '../support/json';
import { at } from '../support/lists';
import { commitTurn } from '../trace/commit';
import { deriveSpans } from '../trace/derive-spans';
import { type Message, messageText } from '../trace/message';
import { emptyTrace, type Trace } from '../trace/trace';
import { startsWith } from './encoder';
import { type Conversation, sampledPlaces, upTo } from './scenarios';
import { unlessRefused, type View } from './subject';

/** The string values of a message's calls. Other values are spelled differently by each family. */
export const argumentTexts = ({ toolCalls = [] }: Message) =>
  toolCalls
    .flatMap((call) => Object.values(asObject(tryParseJson(call.arguments)) ?? {}))
    .filter((value): value is string => typeof value === 'string' && /^[\w .,-]+$/.test(value));

/**
 * What must be found in a render if the message was written, reasoning aside. Of its text that is the last plain
 * stretch, since a template may quote the text, or cut reasoning from its front.
 */
export function textsOf(message: Message): string[] {
  const plain = messageText(message).match(/[\p{L}\p{N}][\p{L}\p{N} ,.?-]*[\p{L}\p{N}.?]/gu) ?? [];
  return [...plain.slice(-1), ...argumentTexts(message)];
}

/** Where the last of the message's texts ends. */
function endOf(message: Message, text: string): number {
  const found = [messageText(message).trim(), ...textsOf(message)].filter((each) => each && text.includes(each));
  return Math.max(0, ...found.map((each) => text.lastIndexOf(each) + each.length));
}

/** The text that a model would sample for the reply at `place`: the template's form of it, from the prompt to the stop. */
function sampledText(view: View, conversation: Conversation, place: number, prompt: string): string {
  const { subject } = view;
  const reply = at(conversation.messages, place);
  const written = view.history(upTo(conversation, place + 1));
  let text = written.slice(prompt.length);
  let unmatched = '';
  if (!written.startsWith(prompt)) {
    // History is written otherwise than the prompt was, so the two are lined up after the message before.
    const before = at(conversation.messages, place - 1);
    const lead = subject.encode(prompt.slice(endOf(before, prompt)));
    const rest = written.slice(endOf(before, written));
    const shared = commonPrefixLength(lead, subject.encode(rest));
    unmatched = subject.spell(lead.slice(shared));
    text = subject.spell(subject.encode(rest).slice(shared));
  }

  const [open, close] = subject.profile?.reasoning ?? [];
  if (open && close) {
    const answer = text.includes(close) ? text.slice(text.indexOf(close) + close.length).trimStart() : text;
    const isOpen = prompt.trimEnd().endsWith(open);
    const isLost = reply.reasoning ? !text.includes(reply.reasoning.trim()) : isOpen && !text.includes(close);
    if (unmatched.includes(close)) text = answer;
    else if (isLost)
      text = subject.inlineReasoning(reply.reasoning ?? '').slice(isOpen ? open.length + 1 : 0) + answer.trimStart();
  }

  const stops = subject.profile?.stops ?? [];
  const from = endOf(reply, text);
  const ends = stops.flatMap((stop) => (text.includes(stop, from) ? text.indexOf(stop, from) + stop.length : []));
  // With no closer of its own, a reply stops on the next turn's opener.
  return ends.length ? text.slice(0, Math.min(...ends)) : text + (stops.at(reply.toolCalls ? -1 : 0) ?? '');
}

export interface Sampled {
  prompt: string;
  text: string;
  promptIds: number[];
  /** The prompt and then the reply. */
  ids: number[];
}

export function sample(view: View, conversation: Conversation, place: number): Sampled {
  const { subject } = view;
  const prompt = view.prompt(upTo(conversation, place));
  const text = sampledText(view, conversation, place, prompt);
  const [promptIds, together] = [subject.encode(prompt), subject.encode(prompt + text)];
  // A model cannot sample a token that reaches back into its prompt.
  const ids = startsWith(together, promptIds) ? together : [...promptIds, ...subject.encode(text)];
  return { prompt, text, promptIds, ids };
}

/** The conversation as a trainer would record it that renders each prompt afresh, as far as the template takes it. */
export function play(view: View, conversation: Conversation, scenario: string): Trace | undefined {
  const { encoder } = view.subject;
  const empty = emptyTrace(`scripted-${scenario.replace('/', '-')}`);
  let trace: Trace = { ...empty, agent: 'scripted', episode: { ...empty.episode, env: 'scripted', task: scenario } };
  for (const place of sampledPlaces(conversation)) {
    const sampled = unlessRefused(() => sample(view, conversation, place));
    if (!sampled) break;
    const { messages, tools } = upTo(conversation, place);
    const reply = at(conversation.messages, place);
    const { vocabulary } = encoder;
    const pieces = sampled.ids.map((id) => vocabulary.decode([id]).slice());
    const [ids, cut] = [Int32Array.from(sampled.ids), sampled.promptIds.length];
    trace = commitTurn(trace, {
      messages,
      tools,
      reply,
      call: { finishReason: reply.toolCalls ? 'tool_calls' : 'stop', sampling: { chat_template_kwargs: view.kwargs } },
      prompt: {
        ids: ids.slice(0, cut),
        pieces: pieces.slice(0, cut),
        ...deriveSpans(messages, pieces.slice(0, cut)),
        idsAre: 'derived',
        spansAre: 'derived',
      },
      completion: { ids: ids.slice(cut), pieces: pieces.slice(cut) },
    }).trace;
  }
  return trace.nodes.length ? trace : undefined;
}
