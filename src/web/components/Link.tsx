import type { ComponentProps, MouseEvent } from 'react';
import { hrefOf, navigate, useFromUrl } from '../data/url';

interface LinkProps extends ComponentProps<'a'> {
  /** A function where the URL is made from the current one, which can change while the link stays. */
  to: string | (() => string);
}

/** A real link, so that it can be copied or opened in a tab, that moves within the page on a plain click. */
export function Link({ to, ...rest }: LinkProps) {
  const url = useFromUrl(typeof to === 'string' ? () => to : to);
  const follow = (event: MouseEvent) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(url);
  };
  return <a href={hrefOf(url)} onClick={follow} {...rest} />;
}
