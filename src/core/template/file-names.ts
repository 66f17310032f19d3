// Apart from their reader, because the first page needs these and should not download zod.
export const TOOL_FILE = 'additional_chat_templates/tool_use.jinja';

/** All that `readTemplateFiles` reads, as paths within a model's folder. */
export const TEMPLATE_FILE_NAMES = [
  'chat_template.jinja',
  TOOL_FILE,
  'chat_template.json',
  'tokenizer_config.json',
  'special_tokens_map.json',
  'generation_config.json',
  'config.json',
];

export const isJinjaName = (name: string) => /\.(jinja2?|j2)$/i.test(name);
