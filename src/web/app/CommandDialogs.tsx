import { Command } from 'cmdk';
import { groupBy } from '../../core/support/lists';
import { handlerOf, runCommand } from '../components/commands/handlers';
import { COMMAND_LIST, keyLabel } from '../components/commands/table';
import { Dialog } from '../ui/Dialog';

const byGroup = (commands: typeof COMMAND_LIST) => [...groupBy(commands, ([, command]) => command.group)];

function Palette({ onClose }: { onClose(): void }) {
  const available = COMMAND_LIST.filter(([id]) => id !== 'palette' && handlerOf(id));
  const hasEveryWord = (title: string, search: string) =>
    Number(
      search
        .toLowerCase()
        .split(/\s+/)
        .every((word) => title.toLowerCase().includes(word)),
    );
  return (
    <Dialog title="Commands" bare onClose={onClose}>
      <Command className="palette" label="Commands" filter={hasEveryWord}>
        <Command.Input placeholder="Type a command" />
        <Command.List tabIndex={0}>
          <Command.Empty>No command here matches that.</Command.Empty>
          {byGroup(available).map(([group, commands]) => (
            <Command.Group key={group} heading={group}>
              {commands.map(([id, { title }]) => (
                <Command.Item
                  key={id}
                  className="menu-item"
                  value={title}
                  onSelect={() => {
                    onClose();
                    // After the dialog has gone, so that a command can take the focus.
                    setTimeout(() => runCommand(id));
                  }}
                >
                  {title}
                  {keyLabel(id) && <kbd>{keyLabel(id)}</kbd>}
                </Command.Item>
              ))}
            </Command.Group>
          ))}
        </Command.List>
      </Command>
    </Dialog>
  );
}

function KeyboardHelp({ onClose }: { onClose(): void }) {
  return (
    <Dialog title="Keyboard" width={1220} onClose={onClose}>
      <div className="key-help">
        {byGroup(COMMAND_LIST.filter(([, command]) => command.key)).map(([group, commands]) => (
          <section key={group}>
            <h3>{group}</h3>
            {commands.map(([id, { title }]) => (
              <p key={id} className="row">
                <span className="grow">{title}</span>
                <kbd>{keyLabel(id)}</kbd>
              </p>
            ))}
          </section>
        ))}
      </div>
      <p className="small muted">
        In the graph, drag to pan, and pinch or hold Ctrl and scroll to zoom. In the tokens, drag or Shift-click to
        select a range.
      </p>
    </Dialog>
  );
}

export default function CommandDialog({ kind, onClose }: { kind: 'palette' | 'help'; onClose(): void }) {
  return kind === 'palette' ? <Palette onClose={onClose} /> : <KeyboardHelp onClose={onClose} />;
}
