import type { ReactNode } from 'react';
import { Group, Panel, type PanelImperativeHandle, Separator, usePanelRef } from 'react-resizable-panels';
import { Contained } from '../ui/feedback';
import { useIsNarrowerThan } from '../ui/hooks';
import { useCommands } from './commands/handlers';

function toggle(panel: PanelImperativeHandle | null): void {
  if (panel?.isCollapsed()) panel.expand();
  else panel?.collapse();
}

const SIDE = { collapsible: true, groupResizeBehavior: 'preserve-pixel-size', className: 'pane side' } as const;

export function WithNavigator({
  navigator,
  width,
  children,
}: {
  navigator: ReactNode;
  width: number;
  children: ReactNode;
}) {
  const panel = usePanelRef();
  useCommands({ toggleNavigator: () => toggle(panel.current) });
  return (
    <Group>
      <Panel {...SIDE} panelRef={panel} defaultSize={width} minSize={width - 60} maxSize="60%">
        <Contained>{navigator}</Contained>
      </Panel>
      <Separator className="divider" aria-label="Resize the left pane" />
      <Panel className="pane" minSize="30%">
        <Contained>{children}</Contained>
      </Panel>
    </Group>
  );
}

/** On a narrow window the details dock underneath. */
export function WithDetails({ details, children }: { details: ReactNode; children: ReactNode }) {
  const docked = useIsNarrowerThan(1100);
  const width = useIsNarrowerThan(1500) ? 280 : 340;
  const panel = usePanelRef();
  useCommands({ toggleDetails: () => toggle(panel.current) });
  return (
    <Group key={String(docked)} orientation={docked ? 'vertical' : 'horizontal'}>
      <Panel className="pane" minSize="30%">
        <Contained>{children}</Contained>
      </Panel>
      <Separator className="divider" aria-label="Resize the details" />
      <Panel {...SIDE} panelRef={panel} defaultSize={docked ? 200 : width} minSize={docked ? 100 : 220}>
        <Contained>{details}</Contained>
      </Panel>
    </Group>
  );
}
