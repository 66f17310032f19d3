import { PanelBottomOpen, PanelLeftOpen, PanelRightOpen } from 'lucide-react';
import type { ReactNode } from 'react';
import { Contained } from '../ui/feedback';
import { useIsNarrowerThan } from '../ui/hooks';
import { Split, usePaneSize } from '../ui/Split';
import { CommandButton } from './commands/CommandButton';
import { useCommands } from './commands/handlers';
import './panes.css';

export function WithNavigator({
  navigator,
  width,
  children,
}: {
  navigator: ReactNode;
  width: number;
  children: ReactNode;
}) {
  const pane = usePaneSize(width, useIsNarrowerThan(900));
  useCommands({ toggleNavigator: pane.toggle });
  return (
    <div className="panes">
      {!pane.size && <CommandButton id="toggleNavigator" icon={PanelLeftOpen} aria-label="Open the left pane" />}
      <Split
        {...pane}
        side="left"
        name="the left pane"
        className="side"
        smallest={width - 60}
        pane={<Contained>{navigator}</Contained>}
      >
        <Contained>{children}</Contained>
      </Split>
    </div>
  );
}

/** On a narrow window the details dock underneath. */
export function WithDetails({ details, children }: { details: ReactNode; children: ReactNode }) {
  const docked = useIsNarrowerThan(1100);
  const width = useIsNarrowerThan(1500) ? 300 : 340;
  const pane = usePaneSize(docked ? 200 : width, useIsNarrowerThan(700));
  useCommands({ toggleDetails: pane.toggle });
  return (
    <div className="panes" data-docked={docked}>
      <Split
        {...pane}
        side={docked ? 'bottom' : 'right'}
        name="the details"
        className="side"
        smallest={docked ? 100 : 220}
        pane={<Contained>{details}</Contained>}
      >
        <Contained>{children}</Contained>
      </Split>
      {!pane.size && (
        <CommandButton
          id="toggleDetails"
          icon={docked ? PanelBottomOpen : PanelRightOpen}
          aria-label="Open the details"
        />
      )}
    </div>
  );
}
