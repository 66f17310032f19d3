/** A `tokenizer.json` that loads at once: a token for each ASCII character, and one for a newline and a capital T. */
export function asciiTokenizer({
  markers = ['<|im_start|>', '<|im_end|>', '<think>', '</think>'],
  addsBos = false,
  merges = [],
} = {}) {
  const pieces = [...Array.from({ length: 94 }, (_, code) => String.fromCharCode(33 + code)), 'Ġ', 'Ċ', 'ĊT'];
  const level = { type: 'ByteLevel', add_prefix_space: false, use_regex: false };
  const single = [{ SpecialToken: { id: '<s>', type_id: 0 } }, { Sequence: { id: 'A', type_id: 0 } }];
  return JSON.stringify({
    model: { type: 'BPE', vocab: Object.fromEntries(pieces.map((piece, id) => [piece, id])), merges },
    added_tokens: markers.map((content, place) => ({ id: 100 + place, content, special: true })),
    normalizer: null,
    pre_tokenizer: level,
    decoder: level,
    post_processor: addsBos ? { type: 'TemplateProcessing', single } : null,
  });
}
