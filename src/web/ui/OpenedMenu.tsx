import { DropdownMenu } from 'radix-ui';
import type { MenuProps } from './Menu';

export default function OpenedMenu({ trigger, items }: MenuProps) {
  return (
    <DropdownMenu.Root modal={false} defaultOpen>
      <DropdownMenu.Trigger asChild>{trigger}</DropdownMenu.Trigger>
      <DropdownMenu.Portal>
        <DropdownMenu.Content className="menu" align="end" sideOffset={4} collisionPadding={8}>
          {items.map(({ label, hint, disabled, run }) => (
            <DropdownMenu.Item key={label} className="menu-item" disabled={disabled} onSelect={run}>
              {label}
              {hint}
            </DropdownMenu.Item>
          ))}
        </DropdownMenu.Content>
      </DropdownMenu.Portal>
    </DropdownMenu.Root>
  );
}
