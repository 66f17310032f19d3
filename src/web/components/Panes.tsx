import { PanelBottomOpen, PanelLeftOpen, PanelRightOpen } from 'lucide-react';
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { Group, Panel, type PanelSize, Separator, usePanelRef } from 'react-resizable-panels';
import { Contained } from '../ui/feedback';
import { useIsNarrowerThan } from '../ui/hooks';
import { CommandButton } from './commands/CommandButton';
import { useCommands } from './commands/handlers';
import './panes.css';

/** A pane that collapses when the window becomes narrower than `narrowest`, and opens when it widens again. */
function useSidePane(size: number, narrowest: number) {
  const isNarrow = useIsNarrowerThan(narrowest);
  const panel = usePanelRef();
  const [collapsed, setCollapsed] = useState(isNarrow);
  const [startsCollapsed] = useState(isNarrow);
  const wasNarrow = useRef(isNarrow);
  useEffect(() => {
    if (wasNarrow.current === isNarrow) return;
    // The group is ready for a resize only once it has measured the window.
    const frame = requestAnimationFrame(() => {
      wasNarrow.current = isNarrow;
      panel.current?.resize(isNarrow ? 0 : size);
    });
    return () => cancelAnimationFrame(frame);
  }, [isNarrow, panel, size]);
  return {
    collapsed,
    toggle() {
      if (!panel.current?.isCollapsed()) panel.current?.collapse();
      else if (isNarrow) panel.current.resize(size);
      else panel.current.expand();
    },
    props: {
      panelRef: panel,
      className: 'pane side',
      collapsible: true,
      groupResizeBehavior: 'preserve-pixel-size',
      defaultSize: startsCollapsed && isNarrow ? 0 : size,
      inert: collapsed,
      onResize: ({ inPixels }: PanelSize) => setCollapsed(inPixels === 0),
    } as const,
  };
}

export function WithNavigator({
  navigator,
  width,
  children,
}: {
  navigator: ReactNode;
  width: number;
  children: ReactNode;
}) {
  const { collapsed, toggle, props } = useSidePane(width, 900);
  useCommands({ toggleNavigator: toggle });
  return (
    <div className="panes">
      {collapsed && <CommandButton id="toggleNavigator" icon={PanelLeftOpen} aria-label="Open the left pane" />}
      <Group>
        <Panel {...props} minSize={width - 60} maxSize="70%">
          <Contained>{navigator}</Contained>
        </Panel>
        <Separator className="divider" aria-label="Resize the left pane" />
        <Panel className="pane" minSize="30%">
          <Contained>{children}</Contained>
        </Panel>
      </Group>
    </div>
  );
}

/** On a narrow window the details dock underneath. */
export function WithDetails({ details, children }: { details: ReactNode; children: ReactNode }) {
  const docked = useIsNarrowerThan(1100);
  const width = useIsNarrowerThan(1500) ? 300 : 340;
  const { collapsed, toggle, props } = useSidePane(docked ? 200 : width, 700);
  useCommands({ toggleDetails: toggle });
  return (
    <div className="panes" data-docked={docked}>
      <Group key={String(docked)} orientation={docked ? 'vertical' : 'horizontal'}>
        <Panel className="pane" minSize="30%">
          <Contained>{children}</Contained>
        </Panel>
        <Separator className="divider" aria-label="Resize the details" />
        <Panel {...props} minSize={docked ? 100 : 220}>
          <Contained>{details}</Contained>
        </Panel>
      </Group>
      {collapsed && (
        <CommandButton
          id="toggleDetails"
          icon={docked ? PanelBottomOpen : PanelRightOpen}
          aria-label="Open the details"
        />
      )}
    </div>
  );
}
