import { asArray, asString, dig, type JsonObject, withoutUndefined } from '../../support/json';
import type { Problem } from '../../trace/trace';
import type { References } from '../protocol';
import { inputItems, typeOfItem } from './items';

const conversationOf = ({ conversation }: JsonObject) => asString(dig(conversation, 'id') ?? conversation);
const previousOf = (request: JsonObject) => asString(request.previous_response_id) || undefined;
const referenceOf = (item: unknown) => (typeOfItem(item) === 'item_reference' ? asString(dig(item, 'id')) : undefined);
const itemIdsIn = (request: JsonObject) => inputItems(request).flatMap((item) => referenceOf(item) ?? []);

export const references: References = {
  idsIn: (request) => [previousOf(request) ?? conversationOf(request) ?? [], itemIdsIn(request)].flat(),

  targetsOf(request, response) {
    const output = asArray(response.output);
    // Instructions and tools are not carried over to the next request.
    const context = { previous_response_id: previousOf(request), input: [...inputItems(request), ...output] };
    const targets: [unknown, unknown][] = [[conversationOf(request), context]];
    if (request.store !== false)
      targets.push([response.id, context], ...output.map((item): [unknown, unknown] => [dig(item, 'id'), item]));
    return new Map(targets.flatMap(([id, target]) => (typeof id === 'string' ? [[id, target]] : [])));
  },

  resolve(request, find) {
    const found = (id: string | undefined) => (id === undefined ? undefined : find(id));
    const earlier = found(previousOf(request) ?? conversationOf(request));
    const own = inputItems(request).map((item) => found(referenceOf(item)) ?? item);
    return withoutUndefined({
      ...request,
      // If the earlier call itself went on from a response that was not seen, so does this one.
      previous_response_id: earlier ? dig(earlier, 'previous_response_id') : previousOf(request),
      input: [...asArray(dig(earlier, 'input')), ...own],
    });
  },

  unseenIn(request) {
    const problems: Problem[] = [];
    const add = (path: string, id: string | undefined, what: string) =>
      id && problems.push({ path, message: `"${id}" ${what}.`, isLink: true });
    add('previous_response_id', previousOf(request), 'was not seen here, so the model saw more than is shown');
    add(
      'conversation',
      conversationOf(request),
      'is held by the server, so the model may have seen more than is shown',
    );
    add('input', itemIdsIn(request)[0], 'is an item that was not seen here, so the model saw more than is shown');
    return problems;
  },
};

/** Why a bridge cannot serve a request whose references have been resolved as far as they can be. */
export function missingReference(request: JsonObject): string | undefined {
  const previous = previousOf(request);
  const [item] = itemIdsIn(request);
  if (!previous && !item) return undefined;
  return (
    `${previous ? `Previous response with id '${previous}'` : `Item with id '${item}'`} not found. ` +
    'The proxy keeps recent responses until it exits, and none made with "store": false. Send the whole input instead'
  );
}
