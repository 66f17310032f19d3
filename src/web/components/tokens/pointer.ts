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

/** The tokens that the browser's own text selection touches. */
export function draggedRange(container: HTMLElement): TokenRange | undefined {
  const selection = getSelection();
  if (!selection || selection.isCollapsed) return undefined;
  const dragged = selection.getRangeAt(0);
  const covers = (element: HTMLElement) => {
    if (!dragged.intersectsNode(element)) return false;
    // A drag that starts or ends exactly at a token's edge touches it without covering any of it.
    const part = dragged.cloneRange();
    if (!element.contains(dragged.startContainer)) part.setStartBefore(element);
    if (!element.contains(dragged.endContainer)) part.setEndAfter(element);
    return part.toString() !== '';
  };
  const tokens = mountedTokens(container);
  const first = tokens.find(covers);
  const last = tokens.findLast(covers);
  return first && last && { start: rangeOf(first).start, end: rangeOf(last).end };
}
