import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { projectPath } from '../../../testing/fixtures';
import { matchingPreset } from './matching-preset';

const presets = JSON.parse(readFileSync(projectPath('public/examples/recorded.json'), 'utf8'));

test.each([
  ['A short stream with logprobs', 'messages', 'Messages: plain text'],
  ['Thinking, streamed', 'messages', 'Messages: thinking, not streamed'],
  ['Messages: overlapping blocks and a tool call', 'chat', 'A tool call that drops 17 of 28 tokens'],
  ['Messages: plain text', 'responses', 'Responses: plain text'],
  ['Two choices, interleaved', 'messages', undefined],
])('"%s" in %s is %s', (title, protocol, expected) => {
  const from = presets.find((preset) => preset.title === title);
  expect(matchingPreset(presets, from, protocol)?.title).toBe(expected);
});
