import { fromUtf8 } from '../support/bytes';
import type { JsonObject } from '../support/json';
import type { Vocabulary } from '../tokenizer/vocabulary';
import { REASONING_MARKUP } from './families';
import type { TemplateFiles } from './files';
import { MARKER, type Markup, markerPattern, type Profile, type Turn } from './profile';
import { ChatTemplate, type RenderInput, TemplateError } from './render';

/** Words that no template writes by itself, so each can be found again in a render. */
const [SYSTEM, ASKED, ANSWER, NEXT, THOUGHT, RESULT] = ['Sys7q', 'Ask7q', 'Ans7q', 'Nxt7q', 'Tht7q', 'Res7q'];
const [NAME, VALUE, CALL_ID, ROLE] = ['fun7q', 'Val7q', 'call7q7q7', 'role7q'];
const parameters = { type: 'object', properties: { key: { type: 'string', description: 'A key' } }, required: ['key'] };
const TOOLS = [{ type: 'function', function: { name: NAME, description: 'Looks up a key', parameters } }];

/** A header, closer or marker that is longer than this was misread. */
const LONGEST_PIECE = 200;

const say = (role: string, content: string, more?: JsonObject) => ({ role, content, ...more });
const before = (text: string, word: string) => text.split(word, 1)[0] ?? '';
const after = (text: string, word: string) => (text.includes(word) ? text.slice(text.indexOf(word) + word.length) : '');
const without = (text: string, start: string) => (text.startsWith(start) ? text.slice(start.length) : text);

/** Renders small conversations, and cuts the results without splitting a marker. */
class Probe {
  private readonly markerPattern: RegExp;
  private readonly unitPattern: RegExp;
  private readonly needsParts: boolean;

  constructor(
    private readonly template: ChatTemplate,
    special: string[],
  ) {
    this.markerPattern = markerPattern(special);
    this.unitPattern = new RegExp(`${this.markerPattern.source}|\\w+|[^]`, 'g');
    this.needsParts = !this.render([say('user', ASKED)]).includes(ASKED);
  }

  /** Empty where the template refuses the conversation. */
  render(messages: JsonObject[], options: Omit<RenderInput, 'messages'> = {}): string {
    const inParts = ({ content, ...rest }: JsonObject) => ({ ...rest, content: [{ type: 'text', text: content }] });
    try {
      const shown = this.needsParts ? messages.map(inParts) : messages;
      return this.template.render({ messages: shown, addGenerationPrompt: true, ...options });
    } catch (error) {
      if (error instanceof TemplateError && error.kind !== 'limit') return '';
      throw error;
    }
  }

  /** With no generation prompt. */
  history = (messages: JsonObject[], tools?: unknown[]) => this.render(messages, { tools, addGenerationPrompt: false });

  markers = (text: string): string[] => text.match(this.markerPattern) ?? [];
  first = (text: string) => this.markers(text)[0] ?? '';
  last = (text: string) => this.markers(text).at(-1) ?? '';
  fromLastMarker = (text: string) => (this.last(text) ? text.slice(text.lastIndexOf(this.last(text))) : text);

  commonStart(text: string, ...others: string[]): string {
    let shared = '';
    for (const unit of text.match(this.unitPattern) ?? []) {
      if (!others.every((other) => other.startsWith(shared + unit))) break;
      shared += unit;
    }
    return shared;
  }
}

const asked = say('user', ASKED);
const answered = [asked, say('assistant', ANSWER)];
const thinking = (on: boolean) => ({ kwargs: { enable_thinking: on, thinking: on } });

/** What closes a user's turn and opens the reply. `prompt` is all that follows the user's text. */
function deriveReplyStart(probe: Probe, prompt: string, source: string) {
  const inHistory = before(after(probe.render([...answered, say('user', NEXT)]), ASKED), ANSWER);
  const variants = [thinking(true), thinking(false), { tools: TOOLS }].map((options) =>
    after(probe.render([asked], options), ASKED),
  );
  // A switch may also add to the user's text, as GLM's /nothink does.
  const alike = variants.filter((variant) => variant && probe.commonStart(prompt, variant));
  let join = probe.commonStart(prompt, inHistory, ...alike);

  const reasoned = say('assistant', ANSWER, { reasoning_content: THOUGHT, reasoning: THOUGHT, thinking: THOUGHT });
  const withThought = after(probe.history([asked, reasoned]), ASKED);
  // Some templates only strip reasoning, or keep it only beside a call.
  let reasoning = REASONING_MARKUP.find(([open]) => [prompt, ...variants, source].some((each) => each.includes(open)));
  if (withThought.includes(THOUGHT)) {
    const lead = before(withThought, THOUGHT);
    join = probe.commonStart(join, lead);
    const open = without(lead, join).trim() || probe.last(lead);
    reasoning = [open, before(after(withThought, THOUGHT), ANSWER).trim()];
  }
  if (reasoning?.[0]) join = before(join, reasoning[0]);

  let userClose = probe.commonStart(join, after(probe.history([asked]), ASKED));
  // Some templates write the reply's header whether it is asked for or not.
  const second = probe.markers(userClose)[1];
  if (second && userClose === join) userClose = before(userClose, second);
  return { userClose, replyOpen: without(join, userClose), prefill: without(prompt, join), reasoning };
}

/** A turn with a call, and its result. */
function deriveTools(probe: Probe, user: Turn, reply: Turn) {
  const calling = (given: unknown) => [
    asked,
    say('assistant', '', {
      tool_calls: [{ id: CALL_ID, type: 'function', function: { name: NAME, arguments: given } }],
    }),
  ];
  const result = say('tool', RESULT, { name: NAME, tool_call_id: CALL_ID });
  const renders = [{ key: VALUE }, JSON.stringify({ key: VALUE })].map((given) => ({
    messages: calling(given),
    text: after(probe.render([...calling(given), result], { tools: TOOLS }), ASKED),
  }));
  const chosen = renders.find(({ text }) => text.includes(VALUE)) ?? renders.find(({ text }) => text.includes(RESULT));
  if (!chosen?.text.includes(RESULT)) return {};
  const { text, messages } = chosen;
  const turn = without(before(text, RESULT), user.close + reply.open);
  const rest = turn.includes(VALUE) ? after(turn, VALUE) : turn;
  const atEnd = after(after(probe.history(messages, TOOLS), ASKED), VALUE);

  // The call's stop is the reply's closer; else the marker that ends the call, or the one that follows it.
  const closer = probe.first(reply.close);
  const following = probe.first(without(rest, atEnd));
  const isWrapper = after(text, RESULT).includes(following.replace('<', '</'));
  const ownStop = reply.close || isWrapper ? probe.last(atEnd) : following;
  const stop = closer && rest.includes(closer) ? closer : ownStop;
  if (!stop) return {};
  const afterStop = without(after(rest, stop), after(reply.close, closer));
  const opensResult = stop !== closer && probe.first(afterStop) !== probe.first(user.open);
  const lead = opensResult ? stop + after(rest, stop) : afterStop;

  const tail = after(text, RESULT);
  const hasHeader = Boolean(reply.open) && tail.includes(reply.open);
  const close = hasHeader ? user.close : probe.fromLastMarker(tail);
  const inUserTurn = lead.startsWith(user.open);
  const open = inUserTurn ? user.open : (/^.*\n*/.exec(before(before(lead, NAME), CALL_ID))?.[0] ?? '');
  const tool: Turn = { role: 'tool', open: inUserTurn ? open : open.replace(/["']$/, ''), close };
  const wrapperEnd = hasHeader ? before(tail, close + reply.open) : before(tail, close);
  const wrapper: Markup = [probe.first(without(lead, open)), probe.last(wrapperEnd)];

  const written = before(turn, VALUE).slice(0, before(turn, VALUE).indexOf(NAME));
  const thoughtEnd = REASONING_MARKUP.find(([, end]) => written.includes(end))?.[1];
  const callOpen = (thoughtEnd ? after(written, thoughtEnd) : written).trim();
  const callClose = probe.last(before(rest, stop));
  // A call that the reply's header addresses has no markers of its own in front.
  const call: Markup = [probe.first(callOpen) || callOpen, probe.first(callOpen) ? callClose : ''];
  const later = probe.render([...messages, result, say('assistant', ANSWER), say('user', NEXT)], { tools: TOOLS });
  const reopensReply =
    (!hasHeader && after(later, RESULT).includes(close + reply.open + ANSWER) && !!reply.open) || undefined;
  return {
    tool: {
      ...tool,
      reopensReply,
      opensReply: !hasHeader || undefined,
      inReply: (opensResult && Boolean(reply.close)) || undefined,
    },
    stop,
    call: turn.includes(VALUE) ? call : undefined,
    result: wrapper.every(Boolean) && wrapper[0] !== wrapper[1] ? wrapper : undefined,
    showsCallIds: text.includes(CALL_ID),
  };
}

/** The longest line, or else a marker, that a prompt has only with tools and that says nothing of the tool itself. */
function deriveToolHints(probe: Probe, plain: string): string[] {
  const offered = probe.render([asked], { tools: TOOLS });
  const lead = offered.includes(NAME) ? before(offered, NAME) : '';
  const lines = lead.split(MARKER).flatMap((part) => part.split('\n'));
  const isNew = (fragment: string) => !plain.includes(fragment);
  const [line] = lines.filter((each) => each.length > 24 && !each.includes('{') && isNew(each));
  return [line?.slice(0, 60) ?? [], probe.markers(lead).filter(isNew).slice(0, 1)].flat();
}

/** Learns how a template writes a conversation, from renders that differ in one thing. Throws if it cannot. */
export function deriveProfile(files: TemplateFiles, vocabulary?: Vocabulary): Profile {
  const { bos_token: bosToken, eos_token: eosToken } = files.tokens;
  const special = [...(vocabulary?.specials.values() ?? []), bosToken, eosToken].flatMap((each) => each || []);
  const unusual = [...new Set(special)].filter((each) => MARKER.exec(each)?.[0] !== each && each.trim());
  const probe = new Probe(new ChatTemplate(files), unusual);

  const opening = probe.render([asked]);
  const continued = probe.render([...answered, say('user', NEXT)]);
  if (![ASKED, ANSWER, NEXT].every((word) => continued.includes(word)))
    throw new Error('it does not write out a question, an answer and another question');
  const { userClose, replyOpen, prefill, reasoning } = deriveReplyStart(probe, after(opening, ASKED), files.source);

  const afterAnswer = before(after(continued, ANSWER), NEXT);
  const atEnd = after(probe.history(answered), ANSWER);
  const ownEnd =
    probe.first(userClose) && afterAnswer.includes(userClose)
      ? before(afterAnswer, userClose) + userClose
      : probe.commonStart(afterAnswer, atEnd);
  // A template may write the user's header as the end of the reply, so that it is trained.
  const replyEnd = without(afterAnswer, ownEnd).trim() ? ownEnd : '';
  const opensReply = !replyOpen || undefined;
  const user: Turn = { role: 'user', open: without(afterAnswer, replyEnd), close: userClose, opensReply };
  const reply: Turn = { role: 'assistant', open: replyOpen, close: probe.fromLastMarker(replyEnd) };
  const closer = probe.first(reply.close);
  const stop = closer && atEnd.includes(closer) ? closer : probe.first(atEnd) || probe.first(user.open);
  const { tool, stop: callStop, ...toolMarkup } = deriveTools(probe, user, reply);

  const instructed = probe.render([say('system', SYSTEM), asked], { tools: TOOLS });
  const named = (role: string) =>
    user.open
      .replace('user', role)
      .replace('USER', role.toUpperCase())
      .replace('User', role.charAt(0).toUpperCase() + role.slice(1));
  const systems = ['system', 'developer']
    .map(named)
    .filter((open) => open !== user.open && instructed.includes(open))
    .map((open): Turn => ({ role: 'system', open, close: userClose }));
  const turns = [user, reply, ...systems, ...(tool && tool.open !== user.open ? [tool] : [])];
  const pieces = turns.flatMap(({ open, close }) => [open, close]);
  if (!user.open.trim() || [...pieces, prefill, ...(reasoning ?? [])].some(({ length }) => length > LONGEST_PIECE))
    throw new Error('its turns have no headers that can be told from their text');

  const start = probe.first(opening);
  const isBos = opening.startsWith(start) && !turns.some(({ open }) => open.startsWith(start));
  const preamble = systems[0] && before(after(opening, systems[0].open), userClose || user.open);
  const spell = (id: number) => fromUtf8(vocabulary?.decode([id]) ?? new Uint8Array());
  return {
    name: files.origin,
    derived: true,
    bos: isBos ? start : undefined,
    turns,
    anyRole: probe.render([...answered, say(ROLE, NEXT)]).includes(ROLE),
    stops: [...new Set([stop, callStop].flatMap((each) => each || []))],
    configured: vocabulary && files.stops && { stops: files.stops.ids.map(spell), origin: files.stops.origin },
    prefill,
    answer: [without(before(after(continued, ASKED), ANSWER), userClose + replyOpen), before(replyEnd, reply.close)],
    reasoning: reasoning?.every(Boolean) ? reasoning : undefined,
    ...toolMarkup,
    toolHints: deriveToolHints(probe, opening + probe.render([say('system', SYSTEM), asked])),
    defaultSystem: preamble?.trim().slice(0, 20) || undefined,
    markers: unusual.filter((marker) => continued.includes(marker) || tool?.open.includes(marker)),
  };
}
