import { useEffect, useRef } from 'react';
import { useLatest } from './hooks';
import { monaco, setSchema } from './monaco';

export interface EditorProps {
  label: string;
  text: string;
  /** Without this the editor is read-only. */
  onChange?(text: string): void;
  schema?: object;
  language?: 'json' | 'jinja';
}

let editorsMade = 0;

export default function MonacoEditor({ label, text, onChange, schema, language = 'json' }: EditorProps) {
  const host = useRef<HTMLDivElement>(null);
  const model = useRef<monaco.editor.ITextModel>(null);
  const latest = useLatest({ text, onChange });
  const readOnly = !onChange;

  useEffect(() => {
    if (!host.current) return;
    const uri = `inmemory://editor/${++editorsMade}.${language}`;
    setSchema(uri, schema);
    const created = monaco.editor.createModel(latest.current.text, language, monaco.Uri.parse(uri));
    model.current = created;
    const editor = monaco.editor.create(host.current, {
      model: created,
      ariaLabel: label,
      readOnly,
      tabFocusMode: true,
      automaticLayout: true,
      fontFamily: getComputedStyle(document.body).getPropertyValue('--mono'),
      fontSize: 12,
      lineHeight: 18,
      lineNumbersMinChars: 3,
      tabSize: 2,
      wordWrap: 'on',
      wrappingIndent: 'indent',
      links: false,
      stickyScroll: { enabled: false },
      unicodeHighlight: { ambiguousCharacters: false },
      dropIntoEditor: { enabled: false },
      minimap: { enabled: false },
      padding: { top: 8 },
      renderLineHighlight: 'none',
      scrollBeyondLastLine: false,
      fixedOverflowWidgets: true,
      quickSuggestions: { other: true, strings: true },
      wordBasedSuggestions: 'off',
      unusualLineTerminators: 'off',
    });
    created.updateOptions({
      bracketColorizationOptions: { enabled: false, independentColorPoolPerBracketType: false },
    });
    editor.onDidChangeModelContent(({ isFlush }) => {
      if (!isFlush) latest.current.onChange?.(created.getValue());
    });
    document.fonts.ready.then(() => monaco.editor.remeasureFonts());
    return () => {
      editor.dispose();
      created.dispose();
      setSchema(uri, undefined);
    };
  }, [label, readOnly, schema, language, latest]);

  useEffect(() => {
    if (model.current && model.current.getValue() !== text) model.current.setValue(text);
  }, [text]);

  return (
    <div className="code-editor">
      <div ref={host} />
    </div>
  );
}
