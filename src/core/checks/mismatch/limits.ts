/** The diagnosis's thresholds, under the rule whose config changes each. */
export const LIMITS = {
  'logprob-wrong-token': {
    shiftTokens: { value: 12, about: 'The fewest tokens, pooled over rollouts, in which a shift is named.' },
    shiftedShare: { value: 0.5, about: 'A shift counts only if it leaves less than this share of the mean error.' },
  },
  'logprob-placeholder': {
    trainerBelow: {
      value: -1,
      about:
        "The other side's logprob below which a 0 is not believed. It is lowered to allow for top-p, top-k, min-p or a low temperature.",
    },
  },
  'logprob-scale-mismatch': {
    distance: {
      value: 0.005,
      about:
        'How far from 1 the mean ratio must lie to count as biased. One-sided top-p that moves it less is information.',
    },
    standardErrors: { value: 5, about: 'The same in standard errors, which a few outliers cannot reach.' },
  },
  'trainer-sampler-gap': {
    noiseKl: {
      value: 0.002,
      about:
        'The mismatch KL that precision alone can give. SmolLM2 in bf16 against 32-bit gives 0.001. Few tokens are allowed more.',
    },
    kl: { value: 0.01, about: 'The pooled KL from which a gap is a warning. Below it, it is information.' },
    errorKl: { value: 1, about: 'The pooled KL from which a gap is an error.' },
    timesMedian: {
      value: 10,
      about: "Rollouts whose KL is this many times their pool's median are judged apart from the rest.",
    },
    klAlone: { value: 0.05, about: 'The KL at which a rollout is a finding though it fits no pattern.' },
    turnTokens: { value: 16, about: 'The fewest tokens, pooled over rollouts, whose KL is judged.' },
    tokenGap: { value: 5, about: 'The difference, in nats, at which one token is a finding by itself.' },
  },
};

type NamesIn<Each> = Each extends unknown ? keyof Each : never;
export type Limits = Record<NamesIn<(typeof LIMITS)[keyof typeof LIMITS]>, number>;

/** `settings` is the `checks` of a config. */
export const limitsOf = (settings: Record<string, string | Record<string, unknown>> = {}) =>
  Object.fromEntries(
    Object.entries(LIMITS).flatMap(([rule, thresholds]) => {
      const own = settings[rule];
      return Object.entries(thresholds).map(([name, { value }]) => [
        name,
        (typeof own === 'object' ? own[name] : undefined) ?? value,
      ]);
    }),
  ) as Limits;
