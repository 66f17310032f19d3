import * as monaco from 'monaco-editor/editor';
// `features/suggest` registers only inline suggestions; the list needs its controller.
import 'monaco-editor/editor/contrib/suggest/browser/suggestController';
import EditorWorker from 'monaco-editor/editor/editor.worker?worker';
// The JSON mode loads every feature anyway. If that happens after the first editor starts, the next lacks their services.
import 'monaco-editor/features/register.all';
import JsonWorker from 'monaco-editor/languages/features/json/json.worker?worker';
import { jsonDefaults } from 'monaco-editor/languages/features/json/register';
import { themeColour, useTheme } from './theme';

self.MonacoEnvironment = { getWorker: (_id, label) => (label === 'json' ? new JsonWorker() : new EditorWorker()) };

// Monaco has only Twig, which reads the text between tags as HTML.
monaco.languages.register({ id: 'jinja' });
monaco.languages.setMonarchTokensProvider('jinja', {
  tokenizer: {
    root: [
      [/\{#/, 'comment', '@comment'],
      [/\{[{%][-+]?/, 'delimiter', '@tag'],
    ],
    comment: [
      [/#\}/, 'comment', '@pop'],
      [/./, 'comment'],
    ],
    tag: [
      [/[-+]?[%}]\}/, 'delimiter', '@pop'],
      [/['"]/, 'string', '@string.$0'],
      [/((end)?(if|for|set|macro|generation)|elif|else|in|is|not|and|or)\b/, 'keyword'],
      [/\w+/, ''],
    ],
    string: [
      [/\\.|[^'"]/, 'string'],
      [/./, { cases: { '$0==$S2': { token: 'string', next: '@pop' }, '@default': 'string' } }],
    ],
  },
});

function applyTheme(): void {
  monaco.editor.defineTheme('tokenloupe', {
    base: useTheme.getState().dark ? 'vs-dark' : 'vs',
    inherit: true,
    rules: [
      { token: 'string.key.json', foreground: themeColour('accent') },
      { token: 'string.value.json', foreground: themeColour('text') },
      { token: 'number', foreground: themeColour('warn') },
      { token: 'keyword.json', foreground: themeColour('warn') },
      { token: 'keyword.jinja', foreground: themeColour('accent') },
      { token: 'string.jinja', foreground: themeColour('warn') },
      { token: 'comment', foreground: themeColour('muted') },
      { token: 'delimiter', foreground: themeColour('muted') },
    ],
    colors: {
      'editor.background': themeColour('bg'),
      'editor.foreground': themeColour('text'),
      'editorLineNumber.foreground': themeColour('muted'),
      'editorLineNumber.activeForeground': themeColour('text'),
      'editorWidget.background': themeColour('panel'),
      'editorIndentGuide.background1': themeColour('border'),
    },
  });
  monaco.editor.setTheme('tokenloupe');
}

applyTheme();
useTheme.subscribe(applyTheme);

const schemas = new Map<string, object>();

export function setSchema(uri: string, schema: object | undefined): void {
  if (schema) schemas.set(uri, schema);
  else schemas.delete(uri);
  jsonDefaults.setDiagnosticsOptions({
    validate: true,
    allowComments: false,
    enableSchemaRequest: false,
    schemaValidation: 'error',
    schemas: [...schemas].map(([file, each]) => ({ uri: `${file}.schema`, fileMatch: [file], schema: each })),
  });
}

export { monaco };
