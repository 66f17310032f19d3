import { clsx } from 'clsx';
import { type KeyboardEvent, type PointerEvent, type ReactNode, useId, useRef, useState } from 'react';
import { clamp } from '../../core/support/lists';

/** A pane's size in pixels, where 0 is closed. What the user chose holds until `usual` changes, and so does `isClosed`. */
export function usePaneSize(usual: number, isClosed = false) {
  const fresh = { usual, isClosed, open: usual, closed: isClosed };
  const [chosen, choose] = useState(fresh);
  const isCurrent = chosen.usual === usual && chosen.isClosed === isClosed;
  const state = isCurrent ? chosen : { ...fresh, closed: chosen.isClosed === isClosed ? chosen.closed : isClosed };
  if (!isCurrent) choose(state);
  return {
    size: state.closed ? 0 : state.open,
    resize: (size = usual) => choose({ ...state, open: size || state.open, closed: !size }),
    toggle: () => choose({ ...state, closed: !state.closed }),
  };
}

/** For each side that the pane can be on, the keys that shrink and grow it. */
const ARROWS = {
  left: ['ArrowLeft', 'ArrowRight'],
  right: ['ArrowRight', 'ArrowLeft'],
  top: ['ArrowUp', 'ArrowDown'],
  bottom: ['ArrowDown', 'ArrowUp'],
} as const;
const KEY_STEP = 24;
const LARGEST_SHARE = 0.7;

interface Props extends ReturnType<typeof usePaneSize> {
  side: keyof typeof ARROWS;
  /** Without it, `children` have all the room. */
  pane: ReactNode;
  /** What the divider resizes, as in "the graph". */
  name: string;
  /** A pane that is dragged to half of this closes. */
  smallest: number;
  className?: string;
  children: ReactNode;
}

/** A pane beside the rest, with a divider that resizes it. It measures nothing until the divider is moved. */
export function Split({ side, pane, name, smallest, className, size, resize, toggle, children }: Props) {
  const whole = useRef<HTMLDivElement>(null);
  const id = useId();
  const isRow = side === 'left' || side === 'right';
  const box = () => whole.current?.getBoundingClientRect() ?? new DOMRect();
  const largest = () => LARGEST_SHARE * (isRow ? box().width : box().height);
  const moveTo = (wanted: number) => resize(wanted < smallest / 2 ? 0 : Math.round(clamp(wanted, smallest, largest())));

  function onPointerMove({ currentTarget, pointerId, clientX, clientY }: PointerEvent) {
    if (!currentTarget.hasPointerCapture(pointerId)) return;
    const { left, right, top, bottom } = box();
    moveTo({ left: clientX - left, right: right - clientX, top: clientY - top, bottom: bottom - clientY }[side]);
  }

  function onKeyDown(event: KeyboardEvent) {
    const [shrink, grow] = ARROWS[side];
    const shown = Math.min(size, largest());
    if (event.key === shrink) moveTo(shown > smallest ? shown - KEY_STEP : 0);
    else if (event.key === grow) moveTo(Math.max(smallest, shown + KEY_STEP));
    else if (event.key === 'Home') moveTo(0);
    else if (event.key === 'End') moveTo(Infinity);
    else if (event.key === 'Enter') toggle();
    else return;
    event.preventDefault();
  }

  const isFirst = side === 'left' || side === 'top';
  const style = { flexBasis: size, [isRow ? 'maxWidth' : 'maxHeight']: `${100 * LARGEST_SHARE}%` };
  const sized = pane !== undefined && (
    <div id={id} className={clsx('pane', className)} style={style} inert={!size}>
      {pane}
    </div>
  );
  return (
    <div ref={whole} className="split" style={{ flexDirection: isRow ? 'row' : 'column' }}>
      {isFirst ? sized : <div className="pane">{children}</div>}
      {sized && (
        // biome-ignore lint/a11y/useSemanticElements: an hr cannot take the focus
        <div
          className="divider"
          role="separator"
          tabIndex={0}
          aria-label={`Resize ${name}`}
          aria-controls={id}
          aria-orientation={isRow ? 'vertical' : 'horizontal'}
          aria-valuenow={size}
          aria-valuemax={Math.max(size, isRow ? screen.width : screen.height)}
          aria-valuetext={size ? `${size} pixels` : 'closed'}
          onPointerDown={({ currentTarget, pointerId }) => currentTarget.setPointerCapture(pointerId)}
          onPointerMove={onPointerMove}
          onDoubleClick={() => resize()}
          onKeyDown={onKeyDown}
        />
      )}
      {isFirst ? <div className="pane">{children}</div> : sized}
    </div>
  );
}
