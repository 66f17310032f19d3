import { Keyboard, Moon, PanelLeft, PanelRight, Search, Sun } from 'lucide-react';
import { CommandButton } from '../components/commands/CommandButton';
import { runCommand, useCommands } from '../components/commands/handlers';
import { COMMANDS, keyLabel } from '../components/commands/table';
import { Button, IconButton } from '../ui/controls';
import { Menu } from '../ui/Menu';
import { chooseTheme, useTheme } from '../ui/theme';

/** The end of the top bar. Each flag says that there is such a thing to show. */
export function ViewControls({ navigator, details, help }: { navigator: boolean; details: boolean; help: boolean }) {
  const { dark, choice } = useTheme();
  useCommands({
    lightTheme: () => chooseTheme('light'),
    darkTheme: () => chooseTheme('dark'),
    systemTheme: () => chooseTheme('system'),
  });
  const themes = (['light', 'dark', 'system'] as const).map((theme) => ({
    label: COMMANDS[`${theme}Theme`].title,
    hint: theme === choice && '✓',
    run: () => chooseTheme(theme),
  }));
  return (
    <>
      <Button icon={Search} className="muted" onClick={() => runCommand('palette')}>
        Commands <kbd>{keyLabel('palette')}</kbd>
      </Button>
      <span className="row" style={{ gap: 0 }}>
        {navigator && <CommandButton id="toggleNavigator" icon={PanelLeft} />}
        {details && <CommandButton id="toggleDetails" icon={PanelRight} />}
        {help && <CommandButton id="help" icon={Keyboard} />}
        <Menu trigger={<IconButton icon={dark ? Moon : Sun} label="Theme" />} items={themes} />
      </span>
    </>
  );
}
