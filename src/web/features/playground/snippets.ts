import { isObject, type JsonObject } from '../../../core/support/json';
import type { Header } from '../../../core/trace/exchange';

export interface Call {
  url: string;
  headers: Header[];
  body: JsonObject;
  /** The snippet then reads the key from `API_KEY`. */
  needsKey: boolean;
}

/** JSON with nothing in it that a terminal or an editor would act on. It is also a valid Python or TypeScript literal for strings. */
function quoted(value: unknown, indent?: number): string {
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value, null, indent).replace(/[\u007f-\u009f\u2028\u2029\p{Bidi_Control}]/gu, escaped);
}

const inShell = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;

function curl({ url, headers, body, needsKey }: Call): string {
  return [
    `curl ${body.stream ? '-N ' : ''}${inShell(url)}`,
    ...headers.map(([name, value]) => `-H ${inShell(`${name}: ${value}`)}`),
    ...(needsKey ? ['-H "authorization: Bearer $API_KEY"'] : []),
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
function python({ url, headers, body, needsKey }: Call): string {
  const key = needsKey ? 'headers["authorization"] = "Bearer " + os.environ["API_KEY"]\n' : '';
  return `import json${needsKey ? ', os' : ''}, urllib.request

body = ${inPython(body)}
headers = ${inPython(Object.fromEntries(headers))}
${key}request = urllib.request.Request(${quoted(url)}, json.dumps(body).encode(), headers)
with urllib.request.urlopen(request) as response:
    for line in response:
        print(line.decode(), end="", flush=True)
`;
}

function typescript({ url, headers, body, needsKey }: Call): string {
  const fields = [
    ...headers.map(([name, value]) => `${quoted(name)}: ${quoted(value)}`),
    ...(needsKey ? ['authorization: "Bearer " + process.env.API_KEY'] : []),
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
