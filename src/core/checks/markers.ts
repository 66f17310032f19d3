import { fromUtf8 } from '../support/bytes';
import { memoised } from '../support/lists';
import type { Vocabulary } from '../tokenizer/vocabulary';

/** `stop` ends a turn; `end` ends a text, and many models also pad or begin with it. */
const SPELLINGS = {
  stop: /^(<\|(im_end|eot_id|eom_id|end|return|call|end_of_turn|eot)\|>|<end_of_turn>|<｜end▁of▁sentence｜>|<\/s>)$/,
  end: /^(<\|(endoftext|end_of_text)\|>|<eos>)$/,
  bos: /^(<s>|<bos>|<\|(begin_of_text|startoftext)\|>|<｜begin▁of▁sentence｜>)$/,
  pad: /^(<pad>|<\|(pad|finetune_right_pad_id)\|>|\[PAD\])$/,
  turn: /^(<\|(im_start|start_header_id|start|system|user|assistant)\|>|<start_of_turn>|\[INST\]|<｜(User|Assistant)｜>)$/,
  think: /^<think>$/,
  thinkEnd: /^<\/think>$/,
  toolCall: /^<tool_call>$/,
  toolCallEnd: /^<\/tool_call>$/,
  image: /^(<\|(image_pad|image)\|>|<image>|<image_soft_token>)$/,
};

/** What a control token is for. */
export type Marker = keyof typeof SPELLINGS;

export const markerSpelled = (text: string) =>
  (Object.keys(SPELLINGS) as Marker[]).find((marker) => SPELLINGS[marker].test(text));

/** A vocabulary's control tokens, by id. Ordinary tokens that merely spell one are not among them. */
export const markersOf = memoised((vocabulary: Vocabulary): Map<number, Marker> => {
  const markers = new Map<number, Marker>();
  for (let id = 0; id < vocabulary.size; id++) {
    const marker = vocabulary.isSpecial(id)
      ? markerSpelled(fromUtf8(vocabulary.bytesOf(id) ?? new Uint8Array()))
      : undefined;
    if (marker) markers.set(id, marker);
  }
  return markers;
});
