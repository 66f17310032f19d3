import { ABSENT, integer } from '../support/words';

/** The fields that model files and most servers have defaults for. */
export const MODEL_FILE_FIELDS = ['temperature', 'top_p', 'top_k', 'min_p', 'repetition_penalty'] as const;
export const FIELDS = [...MODEL_FILE_FIELDS, 'presence_penalty', 'frequency_penalty', 'max_tokens'] as const;
export type SamplingField = (typeof FIELDS)[number];
export type Values = Partial<Record<SamplingField, number>>;

/** Values that leave the model's distribution as it is. */
export const NEUTRAL = {
  temperature: 1,
  top_p: 1,
  top_k: 0,
  min_p: 0,
  repetition_penalty: 1,
  presence_penalty: 0,
  frequency_penalty: 0,
} as const satisfies Values;

/** Other names that files and servers use for a field. */
export const OTHER_NAMES: Partial<Record<SamplingField, string[]>> = {
  max_tokens: ['max_completion_tokens', 'max_output_tokens', 'max_new_tokens', 'n_predict', 'num_predict'],
  repetition_penalty: ['repeat_penalty'],
};

export const isTopKOff = (value: number) => value <= 0;

export function sameValue(field: SamplingField, left: number, right: number): boolean {
  return (field === 'top_k' && isTopKOff(left) && isTopKOff(right)) || Math.abs(left - right) <= 1e-6;
}

/** llama.cpp holds 0.8 as a 32-bit float, and reports 0.800000011920929. */
export const withoutFloatNoise = (value: number) => (Number.isInteger(value) ? value : Number(value.toPrecision(7)));

export function writeValue(field: SamplingField, value: unknown): string {
  if (typeof value !== 'number') return value === undefined ? ABSENT : JSON.stringify(value);
  if (field === 'top_k' && value >= -1 && isTopKOff(value)) return 'off';
  return (field === 'max_tokens' ? integer(value) : String(value)).replace('-', '−');
}
