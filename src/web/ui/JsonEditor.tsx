import { lazy } from 'react';
import { Contained } from './feedback';
import type { EditorProps } from './MonacoEditor';

// Monaco is several times the size of the rest of the page, so it loads only when shown.
const MonacoEditor = lazy(() => import('./MonacoEditor'));

export function JsonEditor(props: EditorProps) {
  return (
    <Contained>
      <MonacoEditor {...props} />
    </Contained>
  );
}

export const JinjaEditor = (props: EditorProps) => <JsonEditor {...props} language="jinja" />;
