export const PLANTED_EXAMPLE = 'planted';

/** The runs that ship with the page. Paths are relative to it. */
export const EXAMPLES = [
  {
    id: 'scripted',
    name: 'Example run',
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
