import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { play, sample } from '../../core/audit/play';
import { ANSWER, SCENARIOS, WEATHER_TOOL } from '../../core/audit/scenarios';
import { Subject, View } from '../../core/audit/subject';
import { checkTrace } from '../../core/checks/check';
import { findProfile } from '../../core/template/recognise';
import { brokenJoins, faultsOf, rowOf } from '../joins';
import { installPeer, peerEnv } from './install';

let views;

beforeAll(async () => {
  const python = await installPeer('templates');
  const packages = execFileSync(python, ['-c', 'import site; print(site.getsitepackages()[0])'], { env: peerEnv() });
  const folder = join(String(packages).trim(), 'trl/chat_templates');
  views = readdirSync(folder)
    .filter((name) => name.endsWith('.jinja'))
    .map((name) => {
      const path = join(folder, name);
      const origin = basename(path, '.jinja');
      const tokens = { bos_token: '<bos>', eos_token: '<eos>' };
      return [origin, new View(new Subject({ source: readFileSync(path, 'utf8'), origin, tokens }), {})];
    });
});

/** Two turns as a trainer joins them: the sampled ids, and then what the next prompt has after the first reply's stop. */
function rowParts(view) {
  const [first, second] = [1, 3].map((place) => sample(view, SCENARIOS.chat, place));
  const afterAnswer = (text) => view.subject.encode(text.slice(text.indexOf(ANSWER.content) + ANSWER.content.length));
  const between = afterAnswer(second.prompt).slice(afterAnswer(first.text).length);
  return [first.prompt, first.text, view.subject.spell(between), second.text];
}

const said = (findings) =>
  findings.filter(({ severity }) => severity !== 'info').map(({ rule, message }) => `${rule}: ${message}`);

test('each of the 72 templates has a profile', () => {
  expect(views).toHaveLength(72);
  expect(views.flatMap(([name, { subject }]) => (subject.profile ? [] : `${name}: ${subject.whyNoProfile}`))).toEqual(
    [],
  );
});

test('a healthy rollout raises nothing, except where its template loses the tools', () => {
  const raised = [];
  for (const [name, view] of views)
    for (const scenario of ['chat', 'system', 'reasoning', 'tool', 'tool-reasoning', 'two-calls']) {
      const trace = play(view, SCENARIOS[scenario], scenario);
      if (!trace) continue;
      const { encoder, profile } = view.subject;
      const { findings } = checkTrace(trace, { vocabulary: encoder.vocabulary.withNote(JSON.stringify({ profile })) });
      const { tools, messages } = SCENARIOS[scenario];
      if (tools.length && !view.prompt({ tools, messages: messages.slice(0, 1) }).includes(WEATHER_TOOL.name))
        expect(
          findings.map(({ rule }) => rule),
          name,
        ).toContain('tools-prompt-mismatch');
      else raised.push(...said(findings).map((each) => `${name}, ${scenario}: ${each}`));
    }
  expect(raised).toEqual([]);
});

test.each(['template', 'table'])("a trainer's row is quiet, and each broken join in it is found, by the %s", (by) => {
  const wrong = [];
  const unchecked = [];
  for (const [name, view] of views) {
    const { profile } = view.subject;
    // Its real tokenizer has no [INST] token, so the table never takes it for Mistral as it would here.
    if (by === 'table' && name.startsWith('llava_next')) continue;
    const parts = rowParts(view);
    const check = (some) => faultsOf(some, by === 'template' ? profile : undefined, parts);
    const { findings, notChecked } = check(parts);
    wrong.push(...said(findings).map((each) => `${name}: ${each}`));
    if (notChecked['turn-boundary-malformed']) unchecked.push(name.replace('_training', ''));
    else
      for (const [how, broken] of brokenJoins(
        parts,
        by === 'template' ? profile : findProfile(rowOf(parts).vocabulary, parts[0]),
      )) {
        const found = said(check(broken).findings);
        if (found.length !== 1 || !found[0].startsWith('turn-boundary-malformed'))
          wrong.push(`${name}, ${how}: ${found}`);
      }
  }
  expect(wrong).toEqual([]);
  expect([...new Set(unchecked)].sort()).toEqual(by === 'template' ? [] : ['idefics3', 'muse_glimmer', 'smolvlm']);
});
