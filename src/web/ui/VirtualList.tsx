import { useVirtualizer } from '@tanstack/react-virtual';
import { type ReactNode, useEffect, useRef } from 'react';

interface VirtualListProps {
  label: string;
  count: number;
  /** One that is far too low mounts many items that are not on screen. */
  estimatedHeight: number | ((item: number) => number);
  /** Scrolled into view whenever it changes. */
  current?: number;
  className?: string;
  children(item: number): ReactNode;
}

/** Mounts only the items on screen. They may have any height. */
export function VirtualList({ label, count, estimatedHeight, current, className = '', children }: VirtualListProps) {
  const scroller = useRef<HTMLElement>(null);
  const virtualizer = useVirtualizer({
    count,
    getScrollElement: () => scroller.current,
    estimateSize: typeof estimatedHeight === 'number' ? () => estimatedHeight : estimatedHeight,
    overscan: 1,
    useFlushSync: false,
  });
  useEffect(() => {
    if (current === undefined || current < 0) return;
    const { startIndex = 0, endIndex = 0 } = virtualizer.range ?? {};
    if (current < startIndex || current > endIndex) virtualizer.scrollToIndex(current, { align: 'start' });
  }, [current, virtualizer]);
  return (
    <section ref={scroller} className={`scroll ${className}`} aria-label={label} tabIndex={0}>
      <div className="virtual-rows" style={{ height: virtualizer.getTotalSize() }}>
        {virtualizer.getVirtualItems().map(({ key, index, start }) => (
          <div key={key} ref={virtualizer.measureElement} data-index={index} style={{ top: start }}>
            {children(index)}
          </div>
        ))}
      </div>
    </section>
  );
}
