import { groupBy } from './lists';

export const newId = () => `${Date.now().toString(36)}-${Math.random().toString(36).slice(2, 8)}`;

/** Keeps both ends, since ids made in one run often share their start. */
const shortId = (id: string) => (id.length > 20 ? `${id.slice(0, 8)}…${id.slice(-6)}` : id);

/** Shortens the ids of a list. Any that would look like another stays whole. */
export function idShortener(ids: string[]): (id: string) => string {
  const alike = groupBy([...new Set(ids)], shortId);
  return (id) => (alike.get(shortId(id))?.length === 1 ? shortId(id) : id);
}
