import { isObject, type JsonObject } from '../../../core/support/json';
import type { Header } from '../../../core/trace/exchange';

export interface Call {
  url: string;
  headers: Header[];
  body: JsonObject;
  /** The headers that carry the key, which the snippet reads from `API_KEY`. */
  keyHeaders: string[];
}

const schemeOf = (keyHeader: string) => (keyHeader === 'authorization' ? 'Bearer ' : '');
const beforeKey = (keyHeader: string) => (schemeOf(keyHeader) ? `${quoted(schemeOf(keyHeader))} + ` : '');

/** JSON with nothing in it that a terminal or an editor would act on. It is also a valid Python or TypeScript literal for strings. */
function quoted(value: unknown, indent?: number): string {
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value, null, indent).replace(/[\u007f-\u009f\u2028\u2029\p{Bidi_Control}]/gu, escaped);
}

const inShell = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;

function curl({ url, headers, body, keyHeaders }: Call): string {
  return [
    `curl ${body.stream ? '-N ' : ''}${inShell(url)}`,
    ...headers.map(([name, value]) => `-H ${inShell(`${name}: ${value}`)}`),
    ...keyHeaders.map((name) => `-H "${name}: ${schemeOf(name)}$API_KEY"`),
    `--data-raw ${inShell(quoted(body))}`,
  ].join(' \\\n  ');
}

function inPython(value: unknown, margin = ''): string {
  const inner = `${margin}    `;
  const block = (open: string, items: string[], close: string) =>
    items.length ? `${open}\n${items.map((item) => `${inner}${item},\n`).join('')}${margin}${close}` : open + close;
  if (Array.isArray(value))
    return block(
      '[',
      value.map((item) => inPython(item, inner)),
      ']',
    );
  if (isObject(value))
    return block(
      '{',
      Object.entries(value).map(([key, item]) => `${quoted(key)}: ${inPython(item, inner)}`),
      '}',
    );
  return value === null ? 'None' : value === true ? 'True' : value === false ? 'False' : quoted(value);
}

// Plain HTTP rather than an SDK, which would add, drop or refuse fields.
function python({ url, headers, body, keyHeaders }: Call): string {
  const key = keyHeaders.map((name) => `headers[${quoted(name)}] = ${beforeKey(name)}os.environ["API_KEY"]\n`).join('');
  return `import json${key ? ', os' : ''}, urllib.request

body = ${inPython(body)}
headers = ${inPython(Object.fromEntries(headers))}
${key}request = urllib.request.Request(${quoted(url)}, json.dumps(body).encode(), headers)
with urllib.request.urlopen(request) as response:
    for line in response:
        print(line.decode(), end="", flush=True)
`;
}

function typescript({ url, headers, body, keyHeaders }: Call): string {
  const fields = [
    ...headers.map(([name, value]) => `${quoted(name)}: ${quoted(value)}`),
    ...keyHeaders.map((name) => `${quoted(name)}: ${beforeKey(name)}process.env.API_KEY`),
  ];
  return `const body = ${quoted(body, 2)};

const response = await fetch(${quoted(url)}, {
  method: "POST",
  headers: { ${fields.join(', ')} },
  body: JSON.stringify(body),
});
for await (const chunk of response.body ?? []) process.stdout.write(chunk);
`;
}

export const SNIPPETS = { curl, Python: python, TypeScript: typescript };
