/** What a bundled run is, and the trace to show first. */
export interface Example {
  label: string;
  about: string;
  firstTrace?: string;
  /** A table of only the tokens that it holds. Without one, its vocabulary is the bundled one. */
  ownTokens?: string;
}

export const PLANTED_EXAMPLE = 'planted';
export const TRAINED_EXAMPLE = 'grpo';

/** The runs that ship with the page. Paths are relative to it. */
export const EXAMPLES: { id: string; name: string; traces: string[]; configs: string[]; example: Example }[] = [
  {
    id: 'agent',
    name: 'Travel agent',
    traces: ['examples/agent/recording.jsonl.gz'],
    configs: [],
    example: {
      label: 'SmolLM2',
      about:
        'SmolLM2-135M-Instruct answers scripted questions. Its harness trims replies and compacts the history, so each rollout forks.',
      firstTrace: 'rome-2',
      ownTokens: 'examples/agent/tokens.bin',
    },
  },
  {
    id: 'quiz',
    name: 'Quiz',
    traces: ['examples/quiz/traces.jsonl'],
    configs: [],
    example: {
      label: 'SmolLM2',
      about:
        'SmolLM2-135M-Instruct produced this run. The questions are scripted, and a reward is the share of its three answers that match a pattern.',
      firstTrace: 'planets-2',
      ownTokens: 'examples/quiz/tokens.bin',
    },
  },
  {
    id: TRAINED_EXAMPLE,
    name: 'Reward hack',
    traces: ['examples/grpo/rollouts.jsonl.gz'],
    configs: [],
    example: {
      label: 'SmolLM2, TRL',
      about:
        'TRL trained SmolLM2-135M-Instruct with GRPO for 24 steps. The questions are scripted, and from step 13 a grader pays for one word on purpose.',
      ownTokens: 'examples/grpo/tokens.bin',
    },
  },
  {
    id: 'scripted',
    name: 'Kinds of fork',
    traces: ['examples/scripted/traces.jsonl'],
    configs: ['examples/scripted/configs/eval.json'],
    example: {
      label: 'scripted',
      about:
        'No model produced this run. Its text, rewards and logprobs are scripted; ' +
        'its token ids and chat template are those of Qwen3.',
      firstTrace: '6289d001cb9da7309d983cff1b70b782',
    },
  },
  {
    id: PLANTED_EXAMPLE,
    name: 'Planted faults',
    traces: ['examples/planted/traces.jsonl'],
    configs: [],
    example: {
      label: 'scripted',
      about:
        'No model produced this run. It is scripted, and its faults were put there on purpose, to show the checks.',
    },
  },
];
