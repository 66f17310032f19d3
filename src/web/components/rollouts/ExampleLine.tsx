import type { ReactNode } from 'react';
import { manualUrl } from '../../../core/links/manual';
import type { RunInfo } from '../../../core/runs/run-source';
import { navigate } from '../../data/url';
import { LinkButton } from '../../ui/controls';
import { Menu } from '../../ui/Menu';
import { runCommand } from '../commands/handlers';
import { COMMANDS, keyLabel } from '../commands/table';
import { ManualLink } from '../ManualLink';

const WAYS_TO_OPEN = [
  ...(['openFolder', 'openFiles'] as const).map((id) => ({
    label: COMMANDS[id].title,
    hint: keyLabel(id),
    run: () => runCommand(id),
  })),
  { label: 'From the command line…', run: () => navigate(manualUrl('opening.md')) },
];

/** Says what an example is, and leads on from it. Other runs have no such line. */
export function ExampleLine({ run: { example }, children }: { run: RunInfo; children?: ReactNode }) {
  if (!example) return null;
  return (
    <aside className="toolbar example-line" aria-label="About this example">
      <p className="grow muted">
        <strong>Example.</strong> {example.about} {children}
      </p>
      <Menu trigger={<LinkButton>Open your run</LinkButton>} items={WAYS_TO_OPEN} />
      <ManualLink to="guides/fork.md">Guides</ManualLink>
    </aside>
  );
}
