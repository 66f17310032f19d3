import type { ComponentProps, MouseEvent } from 'react';
import { hrefOf, navigate } from '../data/location';

/** A real link, so that it can be copied or opened in a tab, that moves within the page on a plain click. */
export function Link({ to, ...rest }: ComponentProps<'a'> & { to: string }) {
  const follow = (event: MouseEvent) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(to);
  };
  return <a href={hrefOf(to)} onClick={follow} {...rest} />;
}
