import { memo } from 'react';
import ReactMarkdown, { type Components } from 'react-markdown';
import rehypeSlug from 'rehype-slug';
import remarkGfm from 'remark-gfm';
import { manualUrl, resolveLink } from '../../../core/links/manual';
import { Link } from '../../components/Link';
import { PICTURE_URLS } from './contents';

function componentsFor(file: string): Components {
  const linkedHeading =
    (Heading: 'h2' | 'h3'): Components['h2'] =>
    ({ id, children }) => (
      <Heading id={id}>
        <Link to={manualUrl(`#${id}`, file)}>{children}</Link>
      </Heading>
    );
  return {
    h2: linkedHeading('h2'),
    h3: linkedHeading('h3'),
    a: ({ href = '', children }) =>
      URL.canParse(href) ? (
        <a href={href} title={href} target="_blank" rel="noreferrer">
          {children}
        </a>
      ) : (
        <Link to={manualUrl(href, file)}>{children}</Link>
      ),
    img: ({ src = '', alt }) => <img src={PICTURE_URLS.get(resolveLink(src, file).file)} alt={alt} />,
  };
}

/** One page of Markdown, whose links and pictures are relative to `file`. Headings get the anchors that GitHub gives them. */
export const ManualText = memo(({ file, text }: { file: string; text: string }) => (
  <ReactMarkdown remarkPlugins={[remarkGfm]} rehypePlugins={[rehypeSlug]} components={componentsFor(file)}>
    {text}
  </ReactMarkdown>
));
