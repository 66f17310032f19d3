import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { projectPath, read } from '../../../../testing/fixtures';
import { brokenJoins, faultsOf, rowOf } from '../../../../testing/joins';
import { findProfile } from '../../../template/recognise';
import { Vocabulary } from '../../../tokenizer/vocabulary';
import { checkTrace } from '../../check';

/** Written by hand, not from the table. «» is sampled. Each has a tool call where the family has one, then a user's turn. */
const ROLLOUTS = {
  ChatML:
    '<|im_start|>user\nTide?<|im_end|>\n<|im_start|>assistant\n<think>\n«Look.\n</think>\n\n<tool_call>\n{"name": "tide"}\n</tool_call><|im_end|>»\n<|im_start|>user\n<tool_response>\nSix\n</tool_response><|im_end|>\n<|im_start|>assistant\n<think>\n«At six.<|im_end|>»\n<|im_start|>user\nThanks<|im_end|>\n<|im_start|>assistant\n<think>\n«Bye now.<|im_end|>»',
  LFM: '<|startoftext|><|im_start|>user\nTide?<|im_end|>\n<|im_start|>assistant\n«<|tool_call_start|>[tide()]<|tool_call_end|><|im_end|>»\n<|im_start|>tool\nSix<|im_end|>\n<|im_start|>assistant\n«At six.<|im_end|>»\n<|im_start|>user\nThanks<|im_end|>\n<|im_start|>assistant\n«Bye now.<|im_end|>»',
  'Llama 3':
    '<|begin_of_text|><|start_header_id|>user<|end_header_id|>\n\nTide?<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n«<|python_tag|>tide.call()<|eom_id|>»<|start_header_id|>ipython<|end_header_id|>\n\nSix<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n«At six.<|eot_id|>»<|start_header_id|>user<|end_header_id|>\n\nThanks<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n«Bye now.<|eot_id|>»',
  Gemma:
    '<bos><start_of_turn>user\nTide?<end_of_turn>\n<start_of_turn>model\n«At six.<end_of_turn>»\n<start_of_turn>user\nThanks<end_of_turn>\n<start_of_turn>model\n«Bye now.<end_of_turn>»',
  'Gemma 4':
    '<bos><|turn>user\nTide?<turn|>\n<|turn>model\n«<|tool_call>call:tide{}<tool_call|><|tool_response>»response:tide{}<tool_response|><|tool_response>response:tide{}<tool_response|>«At six.<turn|>»\n<|turn>user\nThanks<turn|>\n<|turn>model\n«Bye now.<turn|>»',
  'gpt-oss':
    '<|start|>user<|message|>Tide?<|end|><|start|>assistant«<|channel|>analysis<|message|>Look it up.<|end|><|start|>assistant<|channel|>commentary to=functions.tide<|message|>{}<|call|>»<|start|>functions.tide to=assistant<|channel|>commentary<|message|>Six<|end|><|start|>assistant«<|channel|>final<|message|>At six.<|return|>»<|start|>user<|message|>Thanks<|end|><|start|>assistant«<|channel|>final<|message|>Bye now.<|return|>»',
  GLM: '[gMASK]<sop><|user|>\nTide?<|assistant|>«\n<tool_call>tide\n</tool_call><|observation|>»\n<tool_response>\nSix\n</tool_response><|assistant|>«\nAt six.<|user|>»\nThanks<|assistant|>«\nBye now.<|user|>»',
  DeepSeek:
    '<｜begin▁of▁sentence｜><｜User｜>Tide?<｜Assistant｜>«<｜tool▁call▁begin｜>tide<｜tool▁call▁end｜><｜end▁of▁sentence｜>»<｜tool▁outputs▁begin｜><｜tool▁output▁begin｜>Six<｜tool▁output▁end｜>\n<｜tool▁output▁begin｜>Ten<｜tool▁output▁end｜><｜tool▁outputs▁end｜>«At six.<｜end▁of▁sentence｜>»<｜User｜>Thanks<｜Assistant｜>«Bye now.<｜end▁of▁sentence｜>»',
  Kimi: '<|im_user|>user<|im_middle|>Tide?<|im_end|><|im_assistant|>assistant<|im_middle|>«<|tool_call_begin|>functions.tide:0<|tool_call_end|><|im_end|>»<|im_system|>tide<|im_middle|>Six<|im_end|><|im_assistant|>assistant<|im_middle|>«At six.<|im_end|>»<|im_user|>user<|im_middle|>Thanks<|im_end|><|im_assistant|>assistant<|im_middle|>«Bye now.<|im_end|>»',
  Mistral:
    '<s>[SYSTEM_PROMPT]Help[/SYSTEM_PROMPT][INST]Tide?[/INST]«[TOOL_CALLS]tide[ARGS]{}</s>»[TOOL_RESULTS]Six[/TOOL_RESULTS][TOOL_RESULTS]Ten[/TOOL_RESULTS]«At six.</s>»[INST]Thanks[/INST]«Bye now.</s>»',
  MiniMax:
    ']~!b[]~b]user\nTide?[e~[\n]~b]ai\n«<minimax:tool_call>tide</minimax:tool_call>[e~[»\n]~b]tool\nSix[e~[\n]~b]ai\n«At six.[e~[»\n]~b]user\nThanks[e~[\n]~b]ai\n«Bye now.[e~[»',
  'Phi-3':
    '<|user|>\nTide?<|end|>\n<|assistant|>\n«At six.<|end|>»\n<|user|>\nThanks<|end|>\n<|assistant|>\n«Bye now.<|end|>»',
  Cohere:
    '<BOS_TOKEN><|START_OF_TURN_TOKEN|><|USER_TOKEN|>Tide?<|END_OF_TURN_TOKEN|><|START_OF_TURN_TOKEN|><|CHATBOT_TOKEN|>«At six.<|END_OF_TURN_TOKEN|>»<|START_OF_TURN_TOKEN|><|USER_TOKEN|>Thanks<|END_OF_TURN_TOKEN|><|START_OF_TURN_TOKEN|><|CHATBOT_TOKEN|>«Bye now.<|END_OF_TURN_TOKEN|>»',
};

const partsOf = (text) => text.replace(/»$/, '').split(/[«»]/);
const said = (text) => faultsOf(partsOf(text)).findings.map(({ rule, message }) => `${rule}: ${message}`);

describe.each(Object.entries(ROLLOUTS))('%s, with no template', (name, text) => {
  const parts = partsOf(text);
  const profile = findProfile(rowOf(parts).vocabulary, text);

  test('is known and quiet, from its tokenizer or from pieces alone', () => {
    expect(profile.name).toBe(name);
    const { trace, vocabulary } = rowOf(parts);
    const nodes = trace.nodes.map((node) => ({
      ...node,
      pieces: Array.from(node.tokenIds, (id) => vocabulary.bytesOf(id)),
    }));
    for (const { findings, notChecked } of [faultsOf(parts), checkTrace({ ...trace, nodes })])
      expect([findings, notChecked['turn-boundary-malformed'], notChecked['eos-count']]).toEqual([
        [],
        undefined,
        undefined,
      ]);
  });

  test('each broken join is one finding', () => {
    const found = brokenJoins(parts, profile).map(([how, broken]) => [
      how,
      faultsOf(broken, undefined, parts).findings.map(({ rule }) => rule),
    ]);
    expect(found).toEqual(found.map(([how]) => [how, ['turn-boundary-malformed']]));
  });

  test('sampling past the stop, an untrained stop and trained padding are found', () => {
    const stop = profile.stops.find((each) => parts.at(-1).endsWith(each));
    expect(said(text.replace(/»$/, ' and then some more»'))).toEqual([expect.stringMatching(/^ran-past-stop/)]);
    expect(said(text.replace(/»$/, '<pad><pad><pad>»'))).toEqual([
      expect.stringContaining(`after the stop token "${stop}" is trained: 3 tokens`),
    ]);
    const untrained = profile.stops.reduce((each, own) => each.replaceAll(`${own}»`, `»${own}`), text);
    expect(said(untrained)).toEqual([expect.stringMatching(/^eos-count.*stop token of every turn is untrained/)]);
  });
});

test('a stop that opens the next turn may be untrained, doubled or of the wrong role', () => {
  const { GLM, 'Gemma 4': gemma } = ROLLOUTS;
  expect(said(gemma.replace('<|tool_response>»', '»<|tool_response>'))[0]).toContain('"<|tool_response>" is untrained');
  expect(said(gemma.replace('»response', '»<|tool_response>response'))[0]).toContain('an extra "<|tool_response>"');
  expect(said(GLM.replace('<|observation|>»', '<|user|>»<|observation|>'))[0]).toContain('an extra "<|observation|>"');
});

test('the prefill that opened the first reply must open the others, once', () => {
  expect(said(ROLLOUTS.ChatML.replace('<think>\n«Bye', '«Bye'))[0]).toContain('followed by "<think>\\n", and this');
  expect(said(ROLLOUTS.ChatML.replace('«Bye', '<think>\n«Bye'))[0]).toContain('opens the reasoning twice');
});

test("a real model's rollouts, some with cut replies, raise nothing", () => {
  const file = (name) => readFileSync(projectPath(`public/examples/quiz/${name}`));
  const vocabulary = new Vocabulary(new Uint8Array(gunzipSync(file('tokens.bin'))));
  const lines = String(file('traces.jsonl')).trim().split('\n');
  for (const trace of lines.flatMap((line) => read(JSON.parse(line)).traces)) {
    const { findings, notChecked } = checkTrace(trace, { vocabulary });
    expect([findings, notChecked['turn-boundary-malformed']]).toEqual([[], undefined]);
  }
});

test('a missing header is reported in place of the loop that it causes', () => {
  const [head] = ROLLOUTS['Gemma 4'].split('«At six');
  expect(said(`${head}<turn|>\n«${'thought\n<channel|>'.repeat(100)}»`)).toEqual([
    expect.stringMatching(/^turn-boundary-malformed: Sampling began after a closed turn, with no header/),
  ]);
});

test('a result rendered as a conversation of its own repeats the system prompt', () => {
  const system = '<|im_start|>system\nYou are Qwen, a model.<|im_end|>\n';
  expect(said(ROLLOUTS.ChatML.replace('»\n', `»\n${system}`))[0]).toContain('system prompt comes again');
  expect(said(ROLLOUTS.ChatML.replace('»\n', '»\n<|im_start|>system\nOne turn is left.<|im_end|>\n'))).toEqual([]);
});

test('text added inside a reply, a cut reply with an untrained closer and untrained padding pass', () => {
  const asked = '<|im_start|>user\nTide?<|im_end|>\n<|im_start|>assistant\n';
  expect(said(`${asked}«Search for it»\n Six o clock \n«At six.<|im_end|>»<|im_end|><|im_end|>`)).toEqual([]);
  expect(said(`${asked}«At si»<|im_end|>\n${asked}«At six.<|im_end|>»`)).toEqual([]);
});

test.each([
  [
    'unknown markers',
    '<|ask|>Tide?<|done|><|say|>«At six.<|done|>»<|done|><|ask|>Thanks<|done|><|say|>«Bye.<|done|>»',
    'ran-past-stop',
  ],
  ['known markers in another layout', ROLLOUTS['Phi-3'].replaceAll('\n', ''), 'turn-boundary-malformed'],
])('a family with %s is not checked', (_name, text, rule) => {
  const { findings, notChecked } = faultsOf(partsOf(text));
  expect([findings, notChecked[rule]]).toEqual([[], "the model's chat template"]);
});

test('without a tokenizer, a doubled end id and unlikely padding are still found', () => {
  const doubled = rowOf(partsOf(ROLLOUTS.ChatML.replaceAll('»\n', '»<|im_end|>\n'))).trace;
  expect(checkTrace(doubled).findings).toMatchObject([{ message: expect.stringContaining('closed twice') }]);
  const padded = rowOf(['Tide?', 'Six.<pad><pad><pad>'], { logprobs: [-0.1, -0.2, -21, -19, -24] }).trace;
  expect(checkTrace(padded).findings).toMatchObject([{ rule: 'padding-trained', offset: 2, tokens: 3 }]);
});
