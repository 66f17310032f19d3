import './manual.css';
import { type MouseEvent, useLayoutEffect, useRef } from 'react';
import { FRONT_PAGE } from '../../../core/links/manual';
import { urlOf } from '../../../core/links/url-schema';
import { Link } from '../../components/Link';
import { WithNavigator } from '../../components/Panes';
import { useParam } from '../../data/url';
import { EmptyState } from '../../ui/feedback';
import { CONTENTS, isPage, TEXTS, titleOf } from './contents';
import { ManualText } from './ManualText';

export default function ManualPage() {
  const file = useParam('file') ?? FRONT_PAGE;
  const text = TEXTS.get(file);
  return (
    <WithNavigator width={260} navigator={<Contents current={file} />}>
      {text === undefined ? (
        <EmptyState title="No such page">The manual has no page “{file}”. Choose one from the list.</EmptyState>
      ) : (
        <Reading key={file} file={file} text={text} />
      )}
    </WithNavigator>
  );
}

function Contents({ current }: { current: string }) {
  return (
    <nav className="scroll manual-contents" aria-label="Manual">
      <Link to={urlOf('manual')} aria-current={current === FRONT_PAGE ? 'page' : undefined}>
        Overview
      </Link>
      {CONTENTS.map(({ heading, files }) => (
        <section key={heading}>
          <h2>{heading}</h2>
          {files.map((file) => (
            <Link key={file} to={urlOf('manual', { file })} aria-current={file === current ? 'page' : undefined}>
              {titleOf(file)}
            </Link>
          ))}
        </section>
      ))}
    </nav>
  );
}

function scrollToSection(pane: HTMLElement, section: string | undefined) {
  const heading = section && document.getElementById(section);
  if (heading) heading.scrollIntoView();
  else pane.scrollTo({ top: 0 });
}

/** The browser restores only the window's own scrolling, so each history entry holds this pane's for Back and reload. */
function Reading({ file, text }: { file: string; text: string }) {
  const section = useParam('section');
  const pane = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    if (!pane.current) return;
    const top: unknown = history.state?.scrollTop;
    if (typeof top === 'number') pane.current.scrollTo({ top });
    else scrollToSection(pane.current, section);
  }, [section]);
  // A link to the place that the URL already names changes nothing that an effect could see.
  const followSameLink = ({ target, currentTarget }: MouseEvent<HTMLElement>) => {
    if (target instanceof Element && target.closest('a')?.href === location.href)
      scrollToSection(currentTarget, section);
  };
  return (
    <section
      ref={pane}
      className="scroll"
      aria-label={titleOf(file)}
      tabIndex={0}
      onClickCapture={followSameLink}
      onScrollEnd={({ currentTarget: { scrollTop } }) => history.replaceState({ scrollTop }, '')}
    >
      <article className="manual">{isPage(file) ? <ManualText file={file} text={text} /> : <pre>{text}</pre>}</article>
    </section>
  );
}
