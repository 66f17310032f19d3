import { cloneElement, lazy, type ReactElement, type ReactNode, useState } from 'react';
import { ContainedPopup } from './feedback';

export interface MenuProps {
  trigger: ReactElement<{ onClick?(): void }>;
  items: { label: string; hint?: ReactNode; disabled?: boolean; run(): void }[];
}

// Menus and their positioning are a tenth of the first page, so they load on first use.
const OpenedMenu = lazy(() => import('./OpenedMenu'));

export function Menu(props: MenuProps) {
  const [used, setUsed] = useState(false);
  const button = cloneElement(props.trigger, { onClick: () => setUsed(true) });
  return used ? (
    <ContainedPopup trigger={button} onClose={() => setUsed(false)}>
      <OpenedMenu {...props} />
    </ContainedPopup>
  ) : (
    button
  );
}
