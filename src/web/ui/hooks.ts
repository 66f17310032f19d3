import {
  type RefObject,
  startTransition,
  useEffect,
  useLayoutEffect,
  useRef,
  useState,
  useSyncExternalStore,
} from 'react';

export function useSize(element: RefObject<HTMLElement | null>): { width: number; height: number } {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const target = element.current;
    if (!target) return;
    const measure = () => {
      const { clientWidth: width, clientHeight: height } = target;
      setSize((old) => (old.width === width && old.height === height ? old : { width, height }));
    };
    const observer = new ResizeObserver(measure);
    observer.observe(target);
    measure();
    return () => observer.disconnect();
  }, [element]);
  return size;
}

const onResize = (notify: () => void) => {
  addEventListener('resize', notify);
  return () => removeEventListener('resize', notify);
};

export const useIsNarrowerThan = (pixels: number) => useSyncExternalStore(onResize, () => innerWidth < pixels);

/** The newest value, for listeners that should not be attached again on every render. */
export function useLatest<T>(value: T): RefObject<T> {
  const latest = useRef(value);
  useLayoutEffect(() => {
    latest.current = value;
  });
  return latest;
}

/** `value` as it was when it last stayed the same for `pauseMs`. */
export function useSettled<T>(value: T, pauseMs: number): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), pauseMs);
    return () => clearTimeout(timer);
  }, [value, pauseMs]);
  return settled;
}

const LONGEST_HOLD_MS = 250;

/** False until a frame has been painted with `isReady` true, or a moment has passed without. It holds back what can wait. */
export function useAfterPaint(isReady = true): boolean {
  const [isOver, setOver] = useState(false);
  useLayoutEffect(() => {
    if (isOver) return;
    const end = () => startTransition(() => setOver(true));
    const timers = [setTimeout(end, LONGEST_HOLD_MS)];
    const frame = isReady ? requestAnimationFrame(() => timers.push(setTimeout(end))) : 0;
    return () => {
      cancelAnimationFrame(frame);
      for (const timer of timers) clearTimeout(timer);
    };
  }, [isOver, isReady]);
  return isOver;
}
