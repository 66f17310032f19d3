export const LOCAL_UPSTREAM = 'local';

/** Those offered in the page. The first is the default. */
export const LOCAL_MODELS = [
  { id: 'HuggingFaceTB/SmolLM2-135M-Instruct', label: 'SmolLM2 135M, quick' },
  { id: 'onnx-community/Qwen3-0.6B-ONNX', label: 'Qwen3 0.6B, with thinking and tools' },
] as const;

export type LocalModelStatus =
  | { state: 'off' }
  | { state: 'downloading'; model: string; receivedBytes: number; totalBytes: number }
  | { state: 'loading' | 'ready'; model: string }
  | { state: 'failed'; model: string; cause: string };
