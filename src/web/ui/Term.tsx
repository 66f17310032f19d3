import { type ReactNode, useEffect, useLayoutEffect, useRef, useState } from 'react';
import { clamp } from '../../core/support/lists';
import { explained, TERMS, type TermName } from './terms';

interface TermProps {
  /** Without one, the words stand plain. */
  name: TermName | undefined;
  className?: string;
  children: ReactNode;
}

/** Words that are no control, made something to point at or Tab to. A control takes `explained` instead. */
export function Term({ name, className = 'term', children }: TermProps) {
  if (!name) return children;
  return (
    <span className={className} tabIndex={0} {...explained(name)}>
      {children}
    </span>
  );
}

const HINT_ID = 'term-hint';
const HOVER_MS = 350;
const MARGIN = 6;

interface Shown {
  /** What is pointed at or focused, and the element around it that names the term. */
  target: Element;
  anchor: HTMLElement;
}

function shownFor({ target }: Event): Shown | undefined {
  if (!(target instanceof Element)) return undefined;
  const anchor = target.closest<HTMLElement>('[data-term]');
  return anchor ? { target, anchor } : undefined;
}

function useShown(): Shown | undefined {
  const [shown, setShown] = useState<Shown>();
  useEffect(() => {
    const listening = new AbortController();
    const on = (type: keyof DocumentEventMap, listener: (event: Event) => void) =>
      document.addEventListener(type, listener, { capture: true, signal: listening.signal });
    let timer: ReturnType<typeof setTimeout> | undefined;
    let pointed: HTMLElement | undefined;
    let usesKeys = false;
    const show = (next?: Shown) => {
      clearTimeout(timer);
      setShown(next);
    };
    on('pointerover', (event) => {
      const next = shownFor(event);
      if (next?.anchor === pointed) return;
      pointed = next?.anchor;
      show();
      if (next) timer = setTimeout(() => show(next), HOVER_MS);
    });
    for (const type of ['pointerdown', 'keydown'] as const)
      on(type, () => {
        usesKeys = type === 'keydown';
        show();
      });
    on('focusin', (event) => show(usesKeys ? shownFor(event) : undefined));
    on('focusout', () => show());
    // Tabbing to a term can scroll it into view, and the hint goes with it.
    on('scroll', () => setShown((old) => old && { ...old }));
    return () => {
      clearTimeout(timer);
      listening.abort();
    };
  }, []);
  return shown?.anchor.isConnected ? shown : undefined;
}

/** The page's one hint: what the term that is pointed at, or reached by keyboard, means. Any key or click hides it. */
export function TermHint() {
  const shown = useShown();
  const hint = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!shown || !hint.current) return;
    const { left, top, bottom } = shown.anchor.getBoundingClientRect();
    const { offsetWidth, offsetHeight, style } = hint.current;
    const fitsBelow = bottom + offsetHeight + 2 * MARGIN <= innerHeight;
    const x = clamp(left, MARGIN, innerWidth - offsetWidth - MARGIN);
    const y = fitsBelow ? bottom + MARGIN : top - MARGIN - offsetHeight;
    style.translate = `${Math.round(x)}px ${Math.round(y)}px`;
    if (shown.target.hasAttribute('aria-describedby')) return;
    shown.target.setAttribute('aria-describedby', HINT_ID);
    return () => shown.target.removeAttribute('aria-describedby');
  }, [shown]);
  if (!shown) return null;
  const { term, title } = shown.anchor.dataset;
  return (
    <div ref={hint} id={HINT_ID} className="term-hint" role="tooltip">
      <p>{TERMS[term as TermName]}</p>
      {title && <p className="muted">{title}</p>}
    </div>
  );
}
