import ReactMarkdown, { type Components, defaultUrlTransform } from 'react-markdown';
import remarkGfm from 'remark-gfm';
import { MessageImage } from './MessageImage';

const components: Components = {
  img: ({ src }) => <MessageImage url={src ?? ''} />,
  a: ({ href, children }) => (
    <a href={href} title={href} target="_blank" rel="noreferrer">
      {children}
    </a>
  ),
};

const keepInlineImages = (url: string, key: string) =>
  key === 'src' && url.startsWith('data:image/') ? url : defaultUrlTransform(url);

/** HTML in the text stays text. */
export default function Markdown({ text }: { text: string }) {
  return (
    <div className="markdown">
      <ReactMarkdown remarkPlugins={[remarkGfm]} components={components} urlTransform={keepInlineImages}>
        {text}
      </ReactMarkdown>
    </div>
  );
}
