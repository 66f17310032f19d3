import type { TokenRange } from '../../../core/text/sequence-text';

const TOKEN = '[data-position]';

const rangeOf = (element: HTMLElement): TokenRange => {
  const start = Number(element.dataset.position);
  return { start, end: start + Number(element.dataset.size ?? 1) };
};

const mountedTokens = (container: HTMLElement) => [...container.querySelectorAll<HTMLElement>(TOKEN)];

export function elementAt(container: HTMLElement, position: number): HTMLElement | undefined {
  const own = container.querySelector<HTMLElement>(`[data-position="${position}"]`);
  if (own) return own;
  return [...container.querySelectorAll<HTMLElement>('[data-size]')].find((element) => {
    const { start, end } = rangeOf(element);
    return start <= position && position < end;
  });
}

/** Where several tokens share a character, the pointer's place across it picks one. */
export function positionUnder({ target, clientX }: { target: EventTarget; clientX: number }): number | undefined {
  const element = target instanceof Element ? target.closest<HTMLElement>(TOKEN) : null;
  if (!element) return undefined;
  const { start, end } = rangeOf(element);
  if (end - start === 1) return start;
  const { left, width } = element.getBoundingClientRect();
  return Math.min(end - 1, start + Math.max(0, Math.floor(((clientX - left) / width) * (end - start))));
}

/** The token nearest in x on the next or previous line as drawn. */
export function positionOnLine(container: HTMLElement, position: number, direction: 1 | -1): number | undefined {
  const tokens = mountedTokens(container);
  const current = elementAt(container, position);
  const origin = current?.getClientRects()[0];
  if (!current || !origin) return undefined;
  const x = origin.left + origin.width / 2;
  let best: { element: HTMLElement; top: number; distance: number } | undefined;
  for (let i = tokens.indexOf(current) + direction, element = tokens[i]; element; i += direction, element = tokens[i]) {
    const box = element.getClientRects()[0];
    if (!box || (box.top - origin.top) * direction < origin.height / 2) continue;
    if (best && Math.abs(box.top - best.top) > origin.height / 2) break;
    const distance = Math.abs(box.left + box.width / 2 - x);
    if (!best || distance < best.distance) best = { element, top: box.top, distance };
  }
  return best && rangeOf(best.element).start;
}

/** The last mounted token that is not past a point in reading order, or else the first. */
export function positionNear(container: HTMLElement, x: number, y: number): number | undefined {
  const target = document.elementFromPoint(x, y);
  const under = target && container.contains(target) ? positionUnder({ target, clientX: x }) : undefined;
  if (under !== undefined) return under;
  const tokens = mountedTokens(container);
  const before = tokens.findLast((element) => {
    const box = element.getClientRects()[0];
    return box && (box.bottom <= y || (box.top <= y && box.left <= x));
  });
  return before ? rangeOf(before).end - 1 : tokens[0] && rangeOf(tokens[0]).start;
}
