import type { Markup, Profile, Turn } from './profile';

/** A row of the table that stands in for a chat template where there is none. */
export interface Family extends Profile {
  /** A tokenizer, or a rollout, with any of these markers may be of this family. */
  knownBy: string[];
}

const ROLES = ['user', 'assistant', 'system', 'tool'] as const;

/** `*` in the header stands for the role, or for the word that `names` gives it. */
const turns = (header: string, close: string, names: Partial<Record<Turn['role'], string>> = {}): Turn[] =>
  ROLES.map((role) => ({ role, open: header.replace('*', names[role] ?? role), close }));

export const THINK: Markup = ['<think>', '</think>'];
const TOOL_CALL: Markup = ['<tool_call>', '</tool_call>'];

const glm = (newline: string): Family => ({
  name: 'GLM',
  knownBy: ['<|observation|>', '[gMASK]'],
  bos: '[gMASK]',
  turns: [
    ...turns(`<|*|>${newline}`, '', { tool: 'observation' }).filter(({ role }) => role !== 'assistant'),
    { role: 'assistant', open: '<|assistant|>', close: '' },
  ],
  stops: ['<|user|>', '<|observation|>'],
  reasoning: THINK,
  call: TOOL_CALL,
  toolHints: ['<tools>'],
});

export const FAMILIES: Family[] = [
  {
    name: 'ChatML',
    knownBy: ['<|im_start|>'],
    turns: turns('<|im_start|>*\n', '<|im_end|>\n'),
    anyRole: true,
    stops: ['<|im_end|>'],
    reasoning: THINK,
    call: TOOL_CALL,
    toolHints: ['<tools>'],
    defaultSystem: 'You are Qwen',
  },
  {
    name: 'LFM',
    knownBy: ['<|tool_call_start|>'],
    bos: '<|startoftext|>',
    turns: turns('<|im_start|>*\n', '<|im_end|>\n'),
    anyRole: true,
    stops: ['<|im_end|>'],
    reasoning: THINK,
    call: ['<|tool_call_start|>', '<|tool_call_end|>'],
    toolHints: ['List of tools: '],
  },
  {
    name: 'Llama 3',
    knownBy: ['<|start_header_id|>', '<|eot_id|>'],
    bos: '<|begin_of_text|>',
    turns: turns('<|start_header_id|>*<|end_header_id|>\n\n', '<|eot_id|>', { tool: 'ipython' }),
    anyRole: true,
    stops: ['<|eot_id|>', '<|eom_id|>'],
    call: ['<|python_tag|>', ''],
    toolHints: ['Given the following functions', 'access to the following functions'],
    defaultSystem: 'Cutting Knowledge',
  },
  {
    name: 'Llama 4',
    knownBy: ['<|header_start|>'],
    bos: '<|begin_of_text|>',
    turns: turns('<|header_start|>*<|header_end|>\n\n', '<|eot|>', { tool: 'ipython' }),
    anyRole: true,
    stops: ['<|eot|>', '<|eom|>'],
    call: ['<|python_start|>', '<|python_end|>'],
  },
  {
    name: 'Gemma',
    knownBy: ['<start_of_turn>', '<end_of_turn>'],
    bos: '<bos>',
    turns: turns('<start_of_turn>*\n', '<end_of_turn>\n', { assistant: 'model' }).slice(0, 3),
    stops: ['<end_of_turn>'],
  },
  {
    name: 'Gemma 4',
    knownBy: ['<|turn>', '<turn|>'],
    bos: '<bos>',
    turns: [
      ...turns('<|turn>*\n', '<turn|>\n', { assistant: 'model' }).slice(0, 3),
      { role: 'tool', open: '<|tool_response>', close: '<tool_response|>', opensReply: true, inReply: true },
    ],
    anyRole: true,
    stops: ['<turn|>', '<|tool_response>'],
    reasoning: ['<|channel>thought', '<channel|>'],
    call: ['<|tool_call>', '<tool_call|>'],
    toolHints: ['<|tool>'],
  },
  {
    name: 'gpt-oss',
    knownBy: ['<|channel|>', '<|return|>', '<|call|>'],
    turns: [
      ...turns('<|start|>*', '<|end|>', { tool: 'functions.' }),
      { role: 'system', open: '<|start|>developer', close: '<|end|>' },
    ],
    anyRole: true,
    stops: ['<|return|>', '<|call|>'],
    reasoning: ['<|channel|>analysis<|message|>', '<|end|><|start|>assistant<|channel|>final<|message|>'],
    call: ['to=functions.', ''],
    toolHints: ['namespace functions', 'Calls to these tools'],
    defaultSystem: '<|message|>You are ChatGPT',
  },
  glm('\n'),
  glm(''),
  {
    name: 'DeepSeek',
    knownBy: ['<｜User｜>', '<｜Assistant｜>'],
    bos: '<｜begin▁of▁sentence｜>',
    turns: [
      { role: 'user', open: '<｜User｜>', close: '' },
      { role: 'assistant', open: '<｜Assistant｜>', close: '<｜end▁of▁sentence｜>' },
      {
        role: 'tool',
        open: '<｜tool▁outputs▁begin｜><｜tool▁output▁begin｜>',
        close: '<｜tool▁outputs▁end｜>',
        opensReply: true,
      },
      { role: 'tool', open: '<｜tool▁output▁begin｜>', close: '<｜tool▁output▁end｜>', opensReply: true },
    ],
    stops: ['<｜end▁of▁sentence｜>'],
    reasoning: THINK,
    call: ['<｜tool▁call▁begin｜>', '<｜tool▁call▁end｜>'],
  },
  {
    name: 'Kimi',
    knownBy: ['<|im_middle|>', '<|tool_calls_section_begin|>'],
    turns: [
      { role: 'user', open: '<|im_user|>user<|im_middle|>', close: '<|im_end|>' },
      { role: 'assistant', open: '<|im_assistant|>assistant<|im_middle|>', close: '<|im_end|>' },
      { role: 'system', open: '<|im_system|>system<|im_middle|>', close: '<|im_end|>' },
      { role: 'tool', open: '<|im_system|>', close: '<|im_end|>' },
    ],
    anyRole: true,
    stops: ['<|im_end|>'],
    reasoning: THINK,
    call: ['<|tool_call_begin|>', '<|tool_call_end|>'],
    showsCallIds: true,
    toolHints: ['tool_declare'],
  },
  {
    name: 'Mistral',
    knownBy: ['[INST]', '[TOOL_CALLS]'],
    bos: '<s>',
    turns: [
      { role: 'user', open: '[INST]', close: '[/INST]', opensReply: true },
      { role: 'assistant', open: '', close: '</s>' },
      { role: 'tool', open: '[TOOL_RESULTS]', close: '[/TOOL_RESULTS]', opensReply: true },
    ],
    stops: ['</s>'],
    reasoning: ['[THINK]', '[/THINK]'],
    call: ['[TOOL_CALLS]', ''],
    toolHints: ['[AVAILABLE_TOOLS]'],
  },
  {
    name: 'MiniMax',
    knownBy: [']~b]', '[e~['],
    bos: ']~!b[',
    turns: turns(']~b]*\n', '[e~[\n', { assistant: 'ai' }),
    stops: ['[e~['],
    reasoning: THINK,
    call: ['<minimax:tool_call>', '</minimax:tool_call>'],
    toolHints: ['<tools>'],
  },
  {
    name: 'Phi-3',
    knownBy: ['<|end|>'],
    turns: turns('<|*|>\n', '<|end|>\n'),
    stops: ['<|end|>'],
  },
  {
    name: 'Phi-4',
    knownBy: ['<|im_sep|>'],
    turns: turns('<|im_start|>*<|im_sep|>', '<|im_end|>'),
    stops: ['<|im_end|>'],
  },
  {
    name: 'Granite',
    knownBy: ['<|start_of_role|>'],
    turns: turns('<|start_of_role|>*<|end_of_role|>', '<|end_of_text|>\n'),
    anyRole: true,
    stops: ['<|end_of_text|>'],
  },
  {
    name: 'Cohere',
    knownBy: ['<|START_OF_TURN_TOKEN|>', '<|END_OF_TURN_TOKEN|>'],
    bos: '<BOS_TOKEN>',
    turns: turns('<|START_OF_TURN_TOKEN|><|*_TOKEN|>', '<|END_OF_TURN_TOKEN|>', {
      user: 'USER',
      assistant: 'CHATBOT',
      system: 'SYSTEM',
      tool: 'SYSTEM',
    }).toReversed(),
    stops: ['<|END_OF_TURN_TOKEN|>'],
    reasoning: ['<|START_THINKING|>', '<|END_THINKING|>'],
    call: ['<|START_ACTION|>', '<|END_ACTION|>'],
  },
];

/** Control tokens that no turn is made of. `end` ends a text, and many models also pad or begin with it. */
export const OTHER_MARKERS = {
  end: ['<|endoftext|>', '<|end_of_text|>', '<eos>', '<EOS_TOKEN>', '[EOS]', '<|end_of_turn|>'],
  pad: ['<pad>', '<|pad|>', '<PAD>', '[PAD]', '<|finetune_right_pad_id|>', '<｜▁pad▁｜>'],
  image: ['<|image_pad|>', '<|image|>', '<image>', '<image_soft_token>'],
};

const distinct = (all: (Markup | undefined)[]) => [
  ...new Map(all.flatMap((markup) => (markup ? [[markup[0], markup] as const] : []))).values(),
];
export const REASONING_MARKUP = distinct(FAMILIES.map(({ reasoning }) => reasoning));
export const CALL_MARKUP = distinct(FAMILIES.map(({ call }) => call));

/** Kimi writes its own call ids, and its parser reads the tool's name from them. */
export const readableCallId = (name: string, number: string) => `functions.${name}:${number}`;

/**
 * Calls with no markers round them, as patterns in which `NAME` is a tool's name. A server that skips special tokens
 * leaves most families' calls in one of these forms.
 */
export const BARE_CALLS = [
  // Llama, Mistral before version 11, Cohere, and Qwen without its tags.
  /\{\s*(?:"(?:type|tool_call_id)":\s*"\w+",\s*)?"(?:tool_)?name":\s*"NAME",\s*"(?:arguments|parameters)":/,
  // Qwen3.5, Nemotron; MiniMax, DeepSeek V4.
  /<function=NAME>/,
  /<[^<>\s]*invoke name="NAME">/,
  // gpt-oss, Kimi.
  /\bto=functions\.NAME\b/,
  /functions\.?NAME:?\d+\s*\{/,
  // Gemma 4, GLM, DeepSeek V3, LFM and Llama 4, Mistral.
  /call:NAME\{/,
  /NAME\s*<arg_key>/,
  /functionNAME\n```json/,
  /^\s*\[NAME\(/,
  /NAME(?:\[ARGS\])?\{\s*"/,
];
