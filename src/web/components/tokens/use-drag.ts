import { type MouseEvent as ReactMouseEvent, useEffect, useRef } from 'react';
import { clamp } from '../../../core/support/lists';
import { useLatest } from '../../ui/hooks';
import { type Selection, selectPosition } from '../trace/selection';
import { positionNear, positionUnder } from './pointer';

/** A smaller move, in pixels, is still a click. */
const SLACK = 4;
/** The most that a drag past the list's edge scrolls in one frame. */
const FASTEST = 60;

/**
 * The `onMouseDown` of a list of tokens, which selects by click and by drag. The browser's own selection cannot do this:
 * it loses its start when that row scrolls out of the page.
 */
export function useDragSelection(selection: Selection): (event: ReactMouseEvent<HTMLElement>) => void {
  const latest = useLatest(selection);
  const drag = useRef<AbortController>(undefined);
  useEffect(() => () => drag.current?.abort(), []);

  return (event) => {
    const { currentTarget: list, target, clientX, clientY } = event;
    // The list itself is the target on its scrollbar.
    const isText = target instanceof Element && target !== list && !target.closest('.gloss, button, a');
    if (event.button !== 0 || !isText) return;
    const pressed = positionUnder(event);
    const anchor = (event.shiftKey ? selection.anchor : undefined) ?? positionNear(list, clientX, clientY);
    if (anchor === undefined) return;
    event.preventDefault();
    list.focus({ preventScroll: true });
    getSelection()?.removeAllRanges();

    let cursor: number | undefined;
    const select = (position: number | undefined) => {
      if (position === undefined || position === cursor) return;
      selectPosition(latest.current, position, cursor === undefined ? 'push' : 'replace', anchor);
      cursor = position;
    };
    select(pressed);

    let pointer: MouseEvent | undefined;
    const follow = (scrolls: boolean) => {
      if (!pointer) return;
      const { left, top, bottom } = list.getBoundingClientRect();
      const y = clamp(pointer.clientY, top + 1, bottom - 1);
      select(positionNear(list, clamp(pointer.clientX, left + 1, left + list.clientWidth - 1), y));
      if (scrolls) list.scrollTop += clamp(Math.trunc((pointer.clientY - y) / 2), -FASTEST, FASTEST);
    };
    let frame = requestAnimationFrame(function tick() {
      follow(true);
      frame = requestAnimationFrame(tick);
    });

    drag.current?.abort();
    drag.current = new AbortController();
    const { signal } = drag.current;
    const move = (moved: MouseEvent) => {
      if (pointer || Math.hypot(moved.clientX - clientX, moved.clientY - clientY) > SLACK) pointer = moved;
    };
    const release = () => {
      follow(false);
      drag.current?.abort();
    };
    list.dataset.dragging = '';
    signal.addEventListener('abort', () => {
      cancelAnimationFrame(frame);
      delete list.dataset.dragging;
    });
    addEventListener('mousemove', move, { signal });
    addEventListener('mouseup', release, { signal });
    addEventListener('blur', release, { signal });
  };
}
