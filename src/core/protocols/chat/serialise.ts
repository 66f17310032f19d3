import { fromUtf8 } from '../../support/bytes';
import { asArray, asString, dig, isObject, type JsonObject, withoutUndefined } from '../../support/json';
import type { Vocabulary } from '../../tokenizer/vocabulary';
import type { Turn } from '../../trace/turn';
import { writeEvent } from '../sse';

const TRAINING_FIELDS = ['training_metadata', 'completion_logprobs', 'sampling_mask', 'routed_experts'];
const ID_FIELDS = ['prompt_token_ids', 'token_ids', 'response_token_ids'];

const objectsIn = (list: unknown) => asArray(list).filter(isObject);

/** A response without the arrays that only the proxy asked for, and with logprobs in the form the client expects. */
export function asRequested(
  response: JsonObject,
  asked: JsonObject,
  turns: Turn[],
  vocabulary?: Vocabulary,
): JsonObject {
  if (asked.return_training_metadata === true) {
    return {
      ...response,
      choices: objectsIn(response.choices).map((choice) =>
        asked.logprobs ? choice : withoutUndefined({ ...choice, logprobs: null, completion_logprobs: undefined }),
      ),
    };
  }
  const unasked = [...TRAINING_FIELDS, ...(asked.return_token_ids === true ? [] : ID_FIELDS), 'meta_info'].filter(
    (field) => asked[`return_${field}`] !== true,
  );
  const keptOf = (object: JsonObject) =>
    Object.fromEntries(Object.entries(object).filter(([key]) => !unasked.includes(key)));
  const wantsLogprobs = asked.logprobs === true || asked.n_probs !== undefined;
  const labels =
    asked.return_tokens_as_token_ids === true
      ? (entry: JsonObject) => entry
      : (entry: JsonObject) => withText(entry, vocabulary);
  const choices = objectsIn(response.choices).map((choice, position) => {
    const entries =
      choice.completion_logprobs && !choice.logprobs
        ? unpacked(turns[position])
        : objectsIn(dig(choice, 'logprobs', 'content'));
    const logprobs = entries.length
      ? { ...(isObject(choice.logprobs) && choice.logprobs), content: entries.map(labels) }
      : choice.logprobs;
    return { ...keptOf(choice), logprobs: wantsLogprobs ? logprobs : null };
  });
  return { ...keptOf(response), choices };
}

function unpacked(turn: Turn | undefined): JsonObject[] {
  const { ids = [], logprobs } = turn?.completion ?? {};
  return Array.from(ids, (id, offset) => ({
    token: `token_id:${id}`,
    logprob: logprobs?.[offset],
    bytes: null,
    top_logprobs: [],
  }));
}

/** Asking for training metadata also turns labels into `token_id:N`. They stay so only where nothing can decode them. */
function withText(entry: JsonObject, vocabulary: Vocabulary | undefined): JsonObject {
  const id = /^token_id:(\d+)$/.exec(asString(entry.token) ?? '')?.[1];
  const sent = Array.isArray(entry.bytes) ? Uint8Array.from(entry.bytes, Number) : undefined;
  const bytes = id === undefined ? undefined : (vocabulary?.bytesOf(Number(id)) ?? sent);
  const alternatives = entry.top_logprobs
    ? { top_logprobs: objectsIn(entry.top_logprobs).map((other) => withText(other, vocabulary)) }
    : {};
  return { ...entry, ...(bytes && { token: fromUtf8(bytes), bytes: [...bytes] }), ...alternatives };
}

/** The stream that a whole response would have been. Each choice's arrays ride on its one chunk of content. */
export function writeChatStream(
  { choices, usage, prompt_token_ids, training_metadata, ...envelope }: JsonObject,
  includeUsage: boolean,
): string {
  const frame = (fields: JsonObject) => writeEvent({ ...envelope, object: 'chat.completion.chunk', ...fields });
  const frames = objectsIn(choices).flatMap(
    ({ index = 0, message, finish_reason, stop_reason, matched_stop, ...arrays }, position) => {
      const { role = 'assistant', content, tool_calls, ...rest } = isObject(message) ? message : ({} as JsonObject);
      const part = (delta: JsonObject, fields: JsonObject = {}, top: JsonObject = {}) =>
        frame({ choices: [{ index, delta, logprobs: null, finish_reason: null, ...fields }], ...top });
      const reasoning = Object.fromEntries(Object.entries(rest).filter(([, value]) => value !== null && value !== ''));
      return [
        part({ role }, {}, position ? {} : { prompt_token_ids, training_metadata }),
        ...(Object.keys(reasoning).length ? [part(reasoning)] : []),
        part({ content }, arrays),
        ...objectsIn(tool_calls).map((call, number) =>
          part({ tool_calls: [{ index: number, type: 'function', ...call }] }),
        ),
        part({}, { finish_reason: finish_reason ?? 'stop', stop_reason, matched_stop }),
      ];
    },
  );
  return [...frames, ...(includeUsage && usage ? [frame({ choices: [], usage })] : []), writeEvent('[DONE]')].join('');
}
