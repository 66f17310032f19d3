import type { LucideIcon } from 'lucide-react';
import type { ComponentProps } from 'react';
import { IconButton } from '../../ui/controls';
import { runCommand } from './handlers';
import { COMMANDS, type CommandId, tooltipOf } from './table';

export function CommandButton({ id, ...rest }: ComponentProps<'button'> & { id: CommandId; icon: LucideIcon }) {
  return <IconButton label={COMMANDS[id].title} title={tooltipOf(id)} onClick={() => runCommand(id)} {...rest} />;
}
