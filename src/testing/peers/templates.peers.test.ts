import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { auditTemplate } from '../../core/audit/audit';
import { readEncoder } from '../../core/audit/encoder';
import { calling, callTo, RESULT, SCENARIOS, upTo, WEATHER, withTools } from '../../core/audit/scenarios';
import { Subject, View } from '../../core/audit/subject';
import { deriveProfile } from '../../core/template/derive-profile';
import { markersIn } from '../../core/template/profile';
import { ChatTemplate } from '../../core/template/render';
import { projectPath, QWEN3_TOKENIZER } from '../fixtures';
import { tempFolder } from '../processes';
import { installPeer, peerEnv } from './install';

const tokens = { bos_token: '<bos>', eos_token: '<eos>' };
const AWKWARD = [
  withTools(
    { ...WEATHER, content: ' \n Tromsø, "北" \\ 🙂\u00a0\n' },
    {
      ...calling(
        callTo('get_weather', { town: "it's\n<b>é", hourly: false, at: null, n: 2.5, l: [1, 'a', { b: true }] }),
      ),
      content: '\n looking \n',
      reasoning: '\n hm \n\n',
    },
    { ...RESULT, content: '{"degrees": -4}\n' },
  ),
  { tools: [], messages: [WEATHER, { role: 'assistant', content: '<think>\n a \n</think>\n\n b\n' }, WEATHER] },
];
const DIALECTS = [
  { reasoning: 'reasoning_content' },
  { reasoning: 'thinking', arguments: 'string' },
  { reasoning: 'reasoning', content: 'parts' },
  { nullContent: true },
];

/** Every scenario in each shape of message, with the switches in turn. */
function renderInputs() {
  const subject = new Subject({ source: '', tokens, origin: '' });
  const switches = [{}, { enable_thinking: true }, { enable_thinking: false }];
  return [...Object.values(SCENARIOS), ...AWKWARD].flatMap((whole, place) =>
    DIALECTS.flatMap((dialect, turn) =>
      [whole, upTo(whole, -1)].map((conversation, prompts) => {
        const view = new View(subject, switches[(place + turn + prompts) % switches.length]);
        return {
          ...view.input(conversation, Boolean(prompts), dialect),
          now: undefined,
          ...(!whole.tools.length && { tools: undefined }),
        };
      }),
    ),
  );
}

let templates;
let inputs;
let expected;
let encoder;
beforeAll(async () => {
  const python = await installPeer('templates');
  const packages = execFileSync(python, ['-c', 'import site; print(site.getsitepackages()[0])'], { env: peerEnv() });
  const folder = join(String(packages).trim(), 'trl/chat_templates');
  templates = readdirSync(folder)
    .filter((name) => name.endsWith('.jinja'))
    .map((name) => ({
      source: readFileSync(join(folder, name), 'utf8'),
      origin: basename(name, '.jinja'),
      tokens,
    }));
  // One tokenizer that has every family's markers, as their own have them.
  const markers = templates.flatMap((files) => {
    const { turns, stops } = deriveProfile(files);
    return [...stops, ...turns.flatMap(({ open, close }) => markersIn(open + close))];
  });
  inputs = renderInputs();
  const saveTokenizerAs = join(tempFolder(), 'tokenizer.json');
  const job = { tokenizer: QWEN3_TOKENIZER, tokens, markers: [...new Set(markers)], inputs, saveTokenizerAs };
  expected = JSON.parse(
    execFileSync(python, [projectPath('src/testing/peers/templates.py')], {
      env: peerEnv(),
      input: JSON.stringify(job),
      maxBuffer: 2 ** 28,
    }),
  );
  encoder = readEncoder(readFileSync(saveTokenizerAs, 'utf8'));
});

test("all of TRL's templates render as transformers renders them, and raise where it raises", () => {
  expect(templates).toHaveLength(72);
  const wrong = templates.flatMap((files) => {
    const template = new ChatTemplate(files);
    const renders = inputs.map((input) => {
      try {
        return template.render(input);
      } catch (error) {
        return error.kind === 'raised' ? null : `${error.kind}: ${error.message}`;
      }
    });
    const theirs = expected[files.origin].renders;
    expect(theirs.filter(Boolean).length).toBeGreaterThan(0);
    const place = renders.findIndex((text, each) => text !== theirs[each]);
    return place < 0 ? [] : { name: files.origin, place, ours: renders[place], theirs: theirs[place] };
  });
  expect(wrong).toEqual([]);
});

test("the audit's verdicts agree with TRL's checks", () => {
  const compared = { callsTools: 0, keepsPrefix: 0, trainsStop: 0 };
  for (const files of templates) {
    const { results } = auditTemplate({ files, encoder });
    const first = (name) => results.find(({ check }) => check === name);
    // TRL gives text, which vision templates cannot take, and no switch.
    if (first('content-parts').message.includes('must be a list')) continue;
    const mode = /is (on|off) by default/.exec(first('thinking-switch').message)?.[1] ?? 'on';
    const { result: prefix, message } = results.find(
      ({ check, scenario }) => check === 'prefix-after-tool' && ['tool', `tool/thinking-${mode}`].includes(scenario),
    );
    const stop = first('stop-trained').result;
    const ours = {
      callsTools: ['keeps-tool-calls', 'keeps-tool-results'].every((name) => first(name).result === 'pass'),
      // TRL passes a prefix that holds because content is dropped, where the audit says that this shows nothing.
      keepsPrefix: message.includes('raises') ? null : prefix !== 'fail',
      trainsStop: stop === 'skipped' ? undefined : stop === 'pass',
    };
    for (const [question, answer] of Object.entries(ours)) {
      if (answer === undefined) continue;
      expect.soft(answer, `${files.origin}: ${question}`).toBe(expected[files.origin][question]);
      compared[question]++;
    }
  }
  expect(compared).toEqual({ callsTools: 66, keepsPrefix: 66, trainsStop: 31 });
});
