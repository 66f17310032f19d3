import { count } from '../support/words';
import { type Markup, markersIn, type Profile, turnOf } from '../template/profile';
import { messageText } from '../trace/message';
import { type Check, occurrences, textDifference } from './check';
import { differenceOf } from './encoder';
import { sample, textsOf } from './play';
import { fail, pass, quoted, skip, type Verdict } from './result';
import { ANSWER, SCENARIOS, upTo } from './scenarios';
import { STAND_IN_TOKENS, unlessRefused, type View } from './subject';

const listed = (texts: string[]) => texts.map(quoted).join(', ');
const between = ([open, close]: Markup) =>
  [open && `after ${quoted(open)}`, close && `before ${quoted(close)}`].filter(Boolean).join(' and ');

const ofProfile = (name: string, run: (view: View, profile: Profile) => Verdict): Check => ({
  name,
  run: (view) =>
    view.subject.profile
      ? run(view, view.subject.profile)
      : skip(`The template's markers could not be learnt: ${view.subject.whyNoProfile}.`),
});

const RUNS_ON =
  'Sampling runs past the end of the turn, so the model writes the next turn itself and is trained on it.';

const stopToken = ofProfile('stop-token', (view, { stops, configured }) => {
  const { stops: listedStops, tokens } = view.subject.files;
  if (!stops.length)
    return fail('No special token follows a reply, so nothing ends it.', {
      cost: RUNS_ON,
      fix: 'Close each reply with `eos_token`.',
    });
  const loaded = listedStops ? (configured?.stops ?? listedStops.spellings) : tokens.eos_token && [tokens.eos_token];
  if (!loaded) {
    const lacking = listedStops ? `a tokenizer to read the ids in ${listedStops.origin}` : 'generation_config.json';
    return skip(`A reply stops on ${listed(stops)}. Whether a server would stop there needs ${lacking}.`);
  }
  const origin = listedStops?.origin ?? "the tokenizer's eos_token";
  const missing = stops.filter((stop) => !loaded.includes(stop));
  if (missing.length)
    return fail(`A reply ends on ${listed(missing)}, but ${origin} gives only ${listed(loaded)} as a stop.`, {
      cost: RUNS_ON,
      fix: `Add the id of ${listed(missing)} to \`eos_token_id\` in generation_config.json, or send it in \`stop_token_ids\`.`,
    });
  const replies = [SCENARIOS.reasoning, SCENARIOS.tool].map(
    (each) => unlessRefused(() => sample(view, each, 1).text) ?? '',
  );
  const early = loaded.find((stop) => replies.some((text) => text.slice(0, -1).includes(stop)));
  if (!early) return pass(`A reply ends on ${stops.map(quoted).join(' or ')}, which ${origin} gives as a stop.`);
  return fail(`The template writes ${quoted(early)} inside a reply, but ${origin} gives it as a stop.`, {
    cost: 'Sampling ends before the answer or the call is complete.',
    fix: `Take ${quoted(early)} out of \`eos_token_id\`.`,
  });
});

const singleTokens = ofProfile('single-token-markers', ({ subject }, profile) => {
  if (!subject.encoder.isReal) return skip('This needs the tokenizer.');
  const written = [...profile.turns.flatMap(({ open, close }) => [open, close]), profile.bos ?? ''];
  const markers = [
    ...new Set([...profile.stops, ...written.flatMap((text) => markersIn(text, profile.markers))]),
  ].filter((marker) => !Object.values(STAND_IN_TOKENS).includes(marker));
  // SentencePiece may put a space token in front.
  const isSplit = (marker: string) => subject.encode(marker).filter((id) => subject.spell([id]).trim()).length > 1;
  const isRequired = (marker: string) =>
    profile.stops.includes(marker) || marker === profile.bos || !/^<\/?[a-z_]+>$/.test(marker);
  const split = markers.filter((marker) => isSplit(marker) && isRequired(marker));
  if (!split.length)
    return pass(`Each marker of a turn is one token: ${listed(markers.filter((each) => !isSplit(each)))}.`);
  return fail(
    `The tokenizer splits ${split.map((each) => `${quoted(each)} into ${count(subject.encode(each).length, 'token')}`).join(', ')}.`,
    {
      cost: 'A server cannot stop on such a marker by id, it merges with the text beside it, and any message can spell it.',
      fix: "Use the model's own tokenizer, or add the markers to it as special tokens.",
    },
  );
});

const singleBos: Check = {
  name: 'single-bos',
  run(view) {
    const { subject } = view;
    const { encoder, files, profile, template } = subject;
    const [added] = encoder.encode('a', true).slice(0, encoder.encode('a', true).indexOf(encoder.encode('a')[0] ?? -1));
    const bos = added === undefined ? (template.files.tokens.bos_token ?? profile?.bos) : subject.spell([added]);
    const prompt = view.prompt(upTo(SCENARIOS.chat, 3));
    const adds = added !== undefined || files.addsBos;
    if (!bos || !prompt.trimStart().startsWith(bos))
      return pass(
        adds && bos
          ? `Only the tokenizer adds ${quoted(bos)}, so apply_chat_template, which turns that off, gives a prompt with none.`
          : 'Neither the template nor the tokenizer is known to add a start token.',
      );
    const cost =
      'Prompts start in a way that the model never saw, and sampler and trainer disagree if only one doubles it.';
    const rest = prompt.trimStart().slice(bos.length);
    if (rest.trimStart().startsWith(bos))
      return fail(`The template writes ${quoted(bos)} twice.`, {
        difference: textDifference(view, ['once', rest], ['as written', prompt]),
        cost,
        fix: 'Write `bos_token` once, before the loop over messages.',
      });
    if (adds)
      return fail(`The template writes ${quoted(bos)} and the tokenizer adds another to rendered text.`, {
        difference: differenceOf(
          encoder,
          ['rendered', subject.encode(prompt)],
          ['then tokenized', subject.encode(bos + prompt)],
        ),
        cost,
        fix: 'Tokenize rendered text with `add_special_tokens=False`, as `apply_chat_template` does.',
      });
    if (encoder.isReal || files.addsBos === false)
      return pass(`The template writes ${quoted(bos)} once, and the tokenizer adds none.`);
    return skip(`The template writes ${quoted(bos)} once. Whether a second is added needs the tokenizer.`);
  },
};

const NO_MARKS = skip(
  'The template has no {% generation %} marks, so `assistant_only_loss` cannot build a mask from it.',
);
const marksOf = (view: View) => view.subject.template.renderMarked(view.input(upTo(SCENARIOS.chat, 3), false));
const MARK_FIX = 'Put {% generation %} round each reply, from after its header through its stop token.';

const generationMarks: Check = {
  name: 'generation-marks',
  run(view) {
    const { text, marked } = marksOf(view);
    if (!marked.length) return NO_MARKS;
    const trained = marked.map((span) => text.slice(...span)).join('');
    const wrong = upTo(SCENARIOS.chat, 3).messages.find(
      (each) => trained.includes(messageText(each)) !== (each.role === 'assistant'),
    );
    if (!wrong) return pass('{% generation %} marks the reply, and no user text.');
    return fail(
      `{% generation %} ${wrong.role === 'user' ? "takes in the user's text" : "leaves out the reply's text"}.`,
      {
        cost: 'A mask built from the marks trains the wrong tokens.',
        fix: MARK_FIX,
      },
    );
  },
};

const stopTrained = ofProfile('stop-trained', (view, profile) => {
  const { text, marked } = marksOf(view);
  const [start, end] = marked.at(-1) ?? [];
  if (end === undefined) return NO_MARKS;
  const tail = text.slice(start, end).split(messageText(ANSWER)).at(-1) ?? '';
  // gpt-oss closes an earlier reply with another token than it stops on.
  const stops = [...markersIn(turnOf(profile, 'assistant')?.close ?? '', profile.markers), ...profile.stops];
  const stop = stops.find((each) => tail.includes(each));
  if (stop) return pass(`The marked span takes in the stop token ${quoted(stop)}.`);
  return fail(`The marked span ends before the stop token ${listed(stops.slice(0, 1))}.`, {
    difference: textDifference(view, ['through the marked span', text.slice(0, end)], ['the render', text]),
    cost: 'The model is never trained to stop.',
    fix: MARK_FIX,
  });
});

const tokenOwners: Check = {
  name: 'token-owners',
  scenarios: ['system', 'tool'],
  run(view, conversation) {
    const text = view.history(conversation);
    const texts = conversation.messages.flatMap(textsOf).filter((each) => text.includes(each));
    const places = texts.map((each) => text.indexOf(each));
    const repeated = texts.find((each) => occurrences(text, each) > 1);
    const moved = texts.find((_, place) => (places[place] ?? 0) < (places[place - 1] ?? 0));
    if (!repeated && !moved)
      return pass("Each message's text is written at most once and in order, so each token has one owner.");
    return fail(
      `${quoted(repeated ?? moved ?? '')} is written ${repeated ? 'more than once' : 'ahead of an earlier message'}.`,
      {
        cost: 'Tokens cannot be given to messages in order, so masks that are built by message are wrong.',
        fix: 'Write each message once, in its place.',
      },
    );
  },
};

const reasoningMarkers = ofProfile('reasoning-markers', (view, { reasoning }) => {
  if (!reasoning) return skip('The template has no reasoning markers.');
  const opener = view.prompt(upTo(SCENARIOS.chat, 1)).trimEnd().endsWith(reasoning[0]) ? 'the prompt' : 'the model';
  const field = view.subject.dialect.reasoning;
  const source =
    field === 'inline' ? "the reply's text" : field === 'parts' ? 'parts of type `thinking`' : `\`${field}\``;
  return pass(`Reasoning goes ${between(reasoning)}, is opened by ${opener}, and is read from ${source}.`);
});

const answerWrapper = ofProfile('answer-wrapper', (_view, { answer }) =>
  pass(answer?.some((side) => side.trim()) ? `An earlier answer goes ${between(answer)}.` : 'Nothing wraps an answer.'),
);

const callSyntax = ofProfile('call-syntax', (view, { call, result, showsCallIds }) => {
  if (!call) return skip('The template writes no calls.');
  const [example] = [SCENARIOS['two-calls'], SCENARIOS.tool].flatMap(
    (each) => unlessRefused(() => sample(view, each, 1).text) ?? [],
  );
  const ids = showsCallIds ? " The prompt shows each call's id." : '';
  return pass(
    `A reply that calls reads ${quoted(example ?? '')}.${result ? ` A result goes ${between(result)}.` : ''}${ids}`,
  );
});

/** Markers, masks, and what a parser needs to know. */
export const MARKER_CHECKS: Check[] = [
  stopToken,
  singleBos,
  singleTokens,
  generationMarks,
  stopTrained,
  tokenOwners,
  reasoningMarkers,
  answerWrapper,
  callSyntax,
];
