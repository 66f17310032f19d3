// A server whose sampler is known. The arithmetic is deliberately not shared with src/core/sampling/sampler.ts,
// so that a mistake there cannot hide the same mistake in the probe.

const VOCABULARY = 120;
const TEXTS = Array.from({ length: VOCABULARY }, (_, id) => ` w${id}`);
const CONTEXTS = 64;
const NEUTRAL = { temperature: 1, top_k: 0, top_p: 1, min_p: 0, repetition_penalty: 1, presence_penalty: 0 };

export const ORDERS = {
  vllm: ['temperature', 'min_p', 'top_k', 'top_p'],
  llama: ['top_k', 'top_p', 'min_p', 'temperature'],
  // top_p before top_k is the same as taking both over the whole distribution.
  sglang: ['temperature', 'top_p', 'top_k', 'min_p'],
};

function mix(...parts) {
  let hash = 0x9e3779b9;
  for (const part of parts) {
    hash = Math.imul(hash ^ part, 0x85ebca6b);
    hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
    hash ^= hash >>> 16;
  }
  return hash >>> 0;
}

const uniform = (...parts) => (mix(...parts, 1) + 0.5) / 2 ** 32;

/** Tokens best first, each with its chance. */
function normalised(tokens) {
  const total = tokens.reduce((sum, { logit }) => sum + Math.exp(logit - tokens[0].logit), 0);
  return tokens.map(({ id, logit }) => ({ id, logit, chance: Math.exp(logit - tokens[0].logit) / total }));
}

const ranked = (tokens) => normalised(tokens.toSorted((a, b) => b.logit - a.logit));
const isPenalised = (settings) => settings.repetition_penalty !== 1 || settings.presence_penalty !== 0;

const STAGES = {
  temperature: (tokens, value) => tokens.map(({ id, logit }) => ({ id, logit: logit / value })),
  top_k: (tokens, value) =>
    value > 0 ? tokens.filter(({ logit }) => logit >= (tokens[value - 1] ?? { logit }).logit) : tokens,
  min_p: (tokens, value) => tokens.filter(({ chance }) => chance >= value * tokens[0].chance),
  top_p(tokens, value) {
    let mass = 0;
    const last = tokens.findIndex(({ chance }) => {
      mass += chance;
      return mass >= value;
    });
    return value >= 1 || last < 0 ? tokens : tokens.slice(0, last + 1);
  },
};

/**
 * Gives `{ send, bodies }`: a function that answers one non-streamed request with `{ status, json }`, and every body
 * that it was sent.
 */
export function simulatedSampler({
  seed = 1,
  /** What an unset field becomes. */
  defaults = {},
  /** 'raw', 'scaled', 'processed' or 'absent'. */
  logprobs = 'raw',
  order = ORDERS.vllm,
  protocol = 'chat',
  /** Fields that have no effect in a request. */
  ignores = [],
  /** Fields that are a 400. */
  refuses = [],
  /** Takes a field sent as 0 or -1 for unset. */
  zeroIsUnset = [],
  mostAlternatives = 20,
  /** Lists the sampled token first, cuts to length and pads with -9999, as vLLM does. */
  sampledFirst = true,
  /** Lists logits where logprobs belong. */
  logits = false,
  /** The share of positions where one token has nearly all the chance. */
  confidence = 0.5,
  /** How many tokens at the start of every reply are certain, as a reasoning model's opening is. */
  opening = 0,
  /** Rounds logits to this step, as 16-bit arithmetic does, which makes ties. */
  logitStep = 0,
  /** The most that a logit moves from one request to the next. */
  jitter = 0,
} = {}) {
  const bodies = [];
  const models = [];
  const known = new Map();

  function modelAt(context, request) {
    const certain = context >= CONTEXTS;
    const lead = certain ? 20 : uniform(seed, context, 1) < confidence ? 3 + 6 * uniform(seed, context, 2) : 0;
    const steepness = 1.2 + 1.6 * uniform(seed, context, 3);
    const firstId = mix(seed, context, 4) % VOCABULARY;
    return Array.from({ length: VOCABULARY }, (_, place) => {
      const exact = 12 + (place ? 0 : lead) - steepness * Math.log(place + 0.5 + 2 * uniform(seed, context, place, 5));
      const logit = exact + jitter * (2 * uniform(seed, request, context, place) - 1);
      return {
        id: (firstId + place) % VOCABULARY,
        logit: logitStep ? Math.round(logit / logitStep) * logitStep : logit,
      };
    });
  }

  function distributionAt(context, request, settings, used) {
    if (jitter || !models[context]) models[context] = ranked(modelAt(context, request));
    const model = models[context];
    const penalty = (logit) => logit / settings.repetition_penalty - settings.presence_penalty;
    const penalised = isPenalised(settings)
      ? ranked(model.map(({ id, logit }) => ({ id, logit: used.includes(id) ? penalty(logit) : logit })))
      : model;
    const greedy = settings.temperature === 0;
    const apply = (tokens, stage) =>
      settings[stage] === NEUTRAL[stage] ? tokens : normalised(STAGES[stage](tokens, settings[stage]));
    const final = greedy ? normalised(penalised.slice(0, 1)) : order.reduce(apply, penalised);
    // Neither vLLM nor SGLang scales or cuts what it shows for a greedy request.
    const shown =
      logprobs === 'raw' ? model : greedy ? penalised : logprobs === 'scaled' ? apply(penalised, 'temperature') : final;
    const entries = shown.map(({ id, logit, chance }) => ({
      token: TEXTS[id],
      logprob: Math.max(-9999, Math.fround(logits ? logit : Math.log(chance))),
    }));
    return { final, entries };
  }

  function entryFor(id, entries, length) {
    const own = entries.find(({ token }) => token === TEXTS[id]);
    if (!sampledFirst) return { ...own, top_logprobs: entries.slice(0, length) };
    const listed = [own, ...entries.slice(0, length).filter((entry) => entry !== own)].slice(0, length);
    while (listed.length < length) listed.push({ token: ` pad${listed.length}`, logprob: -9999 });
    return { ...own, top_logprobs: listed };
  }

  function generate(body, request) {
    const settings = { ...NEUTRAL, ...defaults };
    for (const field of Object.keys(NEUTRAL)) {
      const isUnset =
        body[field] == null || ignores.includes(field) || (zeroIsUnset.includes(field) && body[field] <= 0);
      if (!isUnset) settings[field] = body[field];
    }
    const stream = body.seed === undefined || ignores.includes('seed') ? mix(request, 7) : body.seed;
    const repeatable = !jitter && !isPenalised(settings);
    const settingsKey = JSON.stringify(settings);
    if (!known.has(settingsKey)) known.set(settingsKey, []);
    const cache = known.get(settingsKey);

    const ids = [];
    const content = [];
    let history = mix(...Array.from(JSON.stringify(body.messages), (character) => character.charCodeAt(0)));
    for (let position = 0; position < (body.max_completion_tokens ?? body.max_tokens ?? 16); position++) {
      const context = position < opening ? CONTEXTS + position : history % CONTEXTS;
      if (!repeatable || !cache[context]) cache[context] = distributionAt(context, request, settings, ids);
      const { final, entries } = cache[context];
      let rest = uniform(seed, stream, position, 6);
      const { id } =
        final.find(({ chance }) => {
          rest -= chance;
          return rest <= 0;
        }) ?? final[0];
      ids.push(id);
      history = mix(history, id);
      if (body.logprobs && logprobs !== 'absent') content.push(entryFor(id, entries, body.top_logprobs ?? 0));
    }
    return { text: ids.map((id) => TEXTS[id]).join(''), length: ids.length, content };
  }

  const refusal = (message) => ({ status: 400, json: { error: { message, type: 'invalid_request_error' } } });

  async function send(body) {
    const request = bodies.push(body);
    const refused = refuses.find((field) => field in body);
    if (refused) return refusal(`Unsupported parameter: ${refused}`);
    if (body.top_logprobs > mostAlternatives) return refusal(`top_logprobs must be at most ${mostAlternatives}`);
    if (protocol === 'messages' && body.max_tokens === undefined) return refusal('max_tokens is required');
    const { text, length, content } = generate(body, request);
    const common = { id: `simulated-${request}`, model: body.model };
    const json =
      protocol === 'messages'
        ? {
            ...common,
            type: 'message',
            role: 'assistant',
            content: [{ type: 'text', text }],
            stop_reason: 'max_tokens',
            usage: { input_tokens: 12, output_tokens: length },
          }
        : {
            ...common,
            object: 'chat.completion',
            created: 0,
            choices: [
              {
                index: 0,
                message: { role: 'assistant', content: text },
                logprobs: content.length ? { content } : null,
                finish_reason: 'length',
              },
            ],
            usage: { prompt_tokens: 12, completion_tokens: length, total_tokens: 12 + length },
          };
    return { status: 200, json };
  }

  return { send, bodies };
}

/** Settings that run through every mix of common values as `seed` counts up. A top_k of 0 is off. */
export function variedDefaults(seed) {
  const pick = (...values) => values[seed % values.length];
  return {
    temperature: pick(0.3, 0.6, 0.7, 0.8, 1, 1.2, 1.5),
    top_k: pick(0, 5, 10, 20, 40),
    top_p: pick(1, 0.8, 0.9, 0.95),
    min_p: pick(0, 0.05, 0.1),
  };
}

/**
 * The fields whose true value lies outside the interval that a probe gave.
 * One with neither end would hold any value, so it is missed too, unless it `mayBeOpen`.
 */
export function missedFields({ fields }, truth, mayBeOpen = []) {
  return ['temperature', 'top_k', 'top_p', 'min_p'].filter((field) => {
    const value = field === 'top_k' && truth.top_k <= 0 ? Infinity : truth[field];
    const { low = -Infinity, high = Infinity } = fields[field];
    if (low === -Infinity && high === Infinity) return !mayBeOpen.includes(field);
    return !(low <= value && value <= high);
  });
}
