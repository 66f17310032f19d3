import { isDeepStrictEqual } from 'node:util';
import { serialize } from 'node:v8';
import { expect, onTestFinished, test, vi } from 'vitest';
import { lineWriter, longConversation, messageMaker, STYLES } from '../../testing/agent-session';
import { qwen3 } from '../../testing/fixtures';
import { random } from '../../testing/generate';
import { readRecordedLines, readRecording } from '../formats/recording';
import { toUtf8 } from '../support/bytes';
import { packTrace, unpackTrace } from './lazy-wire';
import { RecordedTrace } from './recorded-trace';

const PYTHON_SPACING = (value) => JSON.stringify(value, null, 1).replace(/\n */g, ' ');

/** An agent that mostly goes on, but also edits, forks, retries, compacts and fails. */
function messySession(seed, styles) {
  const next = random(seed * 2654435761);
  const below = (limit) => Math.floor(next() * limit);
  const make = messageMaker(next);
  const say = (role) => make(role, 4 + below(14));
  const write = lineWriter('test', seed % 2 ? PYTHON_SPACING : JSON.stringify);
  const lines = [];
  const asked = [];
  let history = [say('system'), say('user')];
  let tools;
  let reply;
  for (let call = 0; call < 24; call++) {
    const event = below(28);
    const place = below(history.length);
    const changed = (change) => history.with(place, { ...history[place], ...change });
    if (event === 0) history = changed(say(history[place].role));
    // The same message in other tokens, as when a template drops reasoning.
    if (event === 1) history = changed({ ids: [220, ...history[place].ids] });
    if (event === 2) history = [history[0], say('user')];
    if (event === 3 && history.length > 5) history = history.toSpliced(2, 2);
    if (event === 4 && asked.length) history = asked[below(asked.length)];
    if (event === 5 && asked.length) history = [...asked[below(asked.length)], say('assistant'), say('user')];
    if (event === 6) tools = [{ name: `tool ${call}` }];
    if (event === 7) history = [...history, say('assistant')];
    const isRetry = (event === 8 || event === 9) && reply;
    if (isRetry) history = asked.at(-1);
    reply = isRetry && event === 9 ? reply : say('assistant');
    const made = STYLES[styles[below(styles.length)]](history, event === 10 ? [reply, say('assistant')] : [reply]);
    Object.assign(made.request, { tools });
    if (event === 11) Object.assign(made, { status: 503, response: '{"error":{"message":"Busy"}}' });
    if (event === 12) made.response = made.response.replace(/("prompt_token_ids":\[[\d,]*)\]/, '$1,"x"]');
    if (event === 13) made.response = made.response.replace(/\d+\]\],"is_content/, '99999]],"is_content');
    if (event === 14) made.response = made.response.slice(0, -40);
    lines.push(JSON.parse(write(made)));
    if (event === 15) lines.push({ type: 'tail', call, text: 'data: late\n\n' });
    asked.push(history);
    if (event < 11 || event > 14) history = [...history, reply, say('user')];
  }
  return lines;
}

function read(lines, options) {
  const recorded = new RecordedTrace('test', options);
  for (const line of lines) recorded.read(line);
  return recorded.trace;
}

const MIXES = [...Object.keys(STYLES).map((style) => [style]), ['ids', 'text'], ['spans', 'streamedIds', 'filledIn']];

test.each(MIXES.map((styles) => [styles]))(
  'leaving out what calls repeat changes nothing in the trace: %s',
  (styles) => {
    for (let seed = 1; seed <= 4; seed++) {
      const lines = messySession(seed + 100 * MIXES.indexOf(styles), styles);
      const vocabulary = seed % 4 < 2 ? qwen3() : undefined;
      const whole = structuredClone(read(lines, { vocabulary, whole: true }));
      const posted = structuredClone(unpackTrace(structuredClone(packTrace(read(lines, { vocabulary })))));
      // Vitest's own comparison is slow, and is needed only to show the difference.
      if (!isDeepStrictEqual(posted, whole)) expect(posted, `seed ${seed}`).toStrictEqual(whole);
    }
  },
  60_000,
);

test.each(Object.keys(STYLES))(
  'twice the calls take twice the reading and memory: %s',
  (style) => {
    const history = longConversation(24);
    const write = lineWriter('test');
    const lines = Array.from({ length: 24 }, (_, call) =>
      JSON.parse(write(STYLES[style](history.slice(0, 2 * call + 2), [history[2 * call + 2]]))),
    );
    const parse = vi.spyOn(JSON, 'parse');
    onTestFinished(() => parse.mockRestore());
    const [half, all] = [12, 24].map((calls) => {
      parse.mockClear();
      const trace = read(lines.slice(0, calls), { vocabulary: qwen3() });
      const parsed = parse.mock.calls.reduce((total, [text]) => total + text.length, 0);
      return { parsed, posted: serialize(packTrace(trace)).length };
    });
    expect(all.parsed / half.parsed).toBeLessThan(2.3);
    expect(all.posted / half.posted).toBeLessThan(2.3);
  },
  60_000,
);

const recordOf = (lines) =>
  toUtf8(lines.map((line) => JSON.stringify({ tokenloupe: 1, trace: 'test', ...line })).join('\n'));

test.each([1, 2, 3])(
  'a growing session reads as it would afresh, and leaves earlier traces alone: seed %i',
  (seed) => {
    const vocabulary = seed === 2 ? qwen3() : undefined;
    const lines = messySession(seed, ['ids', 'text'])
      .toSpliced(9, 0, { type: 'tail', call: 1, text: 'data: late\n\n' })
      .toSpliced(5, 0, { type: 'damaged' });
    const records = lines.flatMap((line, position) => [
      recordOf([...lines.slice(0, position), { ...line, end: undefined }]),
      recordOf(lines.slice(0, position + 1)),
    ]);
    records.push(recordOf(lines.toSpliced(3, 1)));
    const results = records.map((record) => readRecording(record, vocabulary));
    for (const [position, { traces, skipped }] of results.entries()) {
      const afresh = readRecordedLines(records[position], { vocabulary });
      const [found, expected] = [traces[0], afresh.recorded.trace].map((trace) =>
        structuredClone({ ...trace, problems: [] }),
      );
      if (!isDeepStrictEqual(found, expected)) expect(found, `record ${position}`).toStrictEqual(expected);
      expect(skipped).toEqual(afresh.skipped);
    }
  },
  60_000,
);

test('a session that has grown is not parsed again from its start', () => {
  const history = longConversation(24);
  const write = lineWriter('test');
  const lines = Array.from({ length: 24 }, (_, call) =>
    JSON.parse(write(STYLES.ids(history.slice(0, 2 * call + 2), [history[2 * call + 2]]))),
  );
  readRecording(recordOf(lines.slice(0, -1)));
  const read = vi.spyOn(RecordedTrace.prototype, 'read');
  onTestFinished(() => read.mockRestore());
  expect(readRecording(recordOf(lines)).traces[0].calls).toHaveLength(24);
  expect(read).toHaveBeenCalledTimes(2);
});
