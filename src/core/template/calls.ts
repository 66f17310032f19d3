import { tryParseJson } from '../support/json';
import { BARE_CALLS, CALL_MARKUP } from './families';
import { escapeRegExp, type Profile } from './profile';

/** The calls in `text` that stand between the markers of the profile, or else of any family. */
export function markedCalls(text: string, profile?: Profile): { body: string; start: number; end: number }[] {
  // Words in front of a call, such as `to=`, are no markers.
  const markup = [profile?.call, ...CALL_MARKUP].find(
    (each) => each && /^[<[]/.test(each[0]) && text.includes(each[0]),
  );
  if (!markup) return [];
  const [open, close] = markup;
  const [lead = '', ...parts] = text.split(open);
  let next = lead.length;
  return parts.flatMap((part) => {
    const start = next;
    next += open.length + part.length;
    const length = close ? part.indexOf(close) : part.length;
    return length < 0 ? [] : { body: part.slice(0, length), start, end: start + open.length + length + close.length };
  });
}

export const withoutCalls = (text: string, profile?: Profile) =>
  markedCalls(text, profile).reduceRight((rest, { start, end }) => rest.slice(0, start) + rest.slice(end), text);

const endsInsideFence = (before: string) => before.split('```').length % 2 === 0 || before.endsWith('`');

/** The whole calls that `text` holds in any family's syntax, leaving out examples in code fences. `names` are the tools'. */
export function writtenCalls(text: string, names: string[], profile?: Profile): string[] {
  const offered = `(?:${names.map(escapeRegExp).join('|')})`;
  const isOutsideFence = ({ start }: { start: number }) => !endsInsideFence(text.slice(0, start));
  const marked = markedCalls(text, profile);
  if (marked.length) {
    const isCall = (body: string) => {
      // JSON that does not parse is the model's mistake, which no parser could mend.
      const json = /^(\{|\[\s*\{).*[}\]]/s.exec(body)?.[0];
      if (json ?? body.startsWith('{')) return tryParseJson(json ?? '') !== undefined && body.includes('name"');
      return new RegExp(`${offered}|<function=|<invoke `).test(body);
    };
    return marked.filter(isOutsideFence).flatMap(({ body }) => (isCall(body.trim()) ? body.trim() : []));
  }
  // A marker that was never closed begins a broken call, not a bare one.
  if (CALL_MARKUP.some(([open, close]) => close && text.includes(open))) return [];
  if (!names.some((name) => text.includes(name))) return [];
  const own = profile?.call?.[0] ? [`${escapeRegExp(profile.call[0])}NAME\\b`] : [];
  const forms = [...BARE_CALLS.map(({ source }) => source), ...own].join('|');
  return [
    ...text.matchAll(
      new RegExp(
        forms.replaceAll('NAME', () => offered),
        'g',
      ),
    ),
  ]
    .filter(({ index }) => isOutsideFence({ start: index }))
    .map(({ index }) => text.slice(index).trim());
}
