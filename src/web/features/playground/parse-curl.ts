import { EDITABLE_PROTOCOLS } from '../../../core/protocols';
import { routeOf } from '../../../core/protocols/protocol';
import type { JsonObject } from '../../../core/support/json';
import { errorText } from '../../../core/support/words';
import type { ProtocolId } from '../../../core/trace/exchange';
import { parseBody } from './draft';

export interface PastedCall {
  /** The server's base, without the route. */
  baseUrl: string;
  protocol: ProtocolId;
  body: JsonObject;
  /** Names only: the values may be secrets, and are dropped. */
  droppedHeaders: string[];
}

const ANSI_ESCAPES: Record<string, string> = { n: '\n', t: '\t', r: '\r' };
const PIECE =
  /(\\\r?\n)|(\s+)|'([^']*)'|\$'((?:[^'\\]|\\[\s\S])*)'|"((?:[^"\\]|\\[\s\S])*)"|\\([\s\S])|([|;&>])|([^'"\\])/y;

/** Splits as a POSIX shell would, but expands and runs nothing. It stops at a pipe or redirect. */
function splitWords(command: string): string[] {
  const words: string[] = [];
  let word: string | undefined;
  for (let position = 0; position < command.length; position = PIECE.lastIndex) {
    PIECE.lastIndex = position;
    const match = PIECE.exec(command);
    if (!match) throw new Error(`The quote at character ${position + 1} is never closed.`);
    const [, continuation, space, single, ansi, double, escaped, operator, plain] = match;
    if (operator) break;
    if (continuation) continue;
    if (space) {
      if (word !== undefined) words.push(word);
      word = undefined;
      continue;
    }
    const fromAnsi = ansi?.replace(/\\(u[\da-f]{4}|x[\da-f]{2}|[\s\S])/gi, (_all, code: string) =>
      code.length > 1 ? String.fromCharCode(Number.parseInt(code.slice(1), 16)) : (ANSI_ESCAPES[code] ?? code),
    );
    word = (word ?? '') + (single ?? fromAnsi ?? double?.replace(/\\\n|\\([$`"\\])/g, '$1') ?? escaped ?? plain);
  }
  return word === undefined ? words : [...words, word];
}

const DATA = /^(-d|--data|--data-raw|--data-binary|--data-ascii|--json)$/;
const HEADER = /^(-H|--header)$/;
const TAKES_VALUE =
  /^(-[a-zA-Z]*[XoumAebxw]|--(request|output|user|max-time|user-agent|referer|cookie|proxy|write-out|connect-timeout|retry|cacert))$/;

export function parseCurl(text: string): PastedCall {
  const [, command = text, hereDocument] =
    /^([\s\S]*?)<<-?\s*['"]?\w+['"]?[^\n]*\n([\s\S]*)\n\s*\w+\s*$/.exec(/@-/.test(text) ? text : '') ?? [];
  const [program, ...words] = splitWords(command.trim().replace(/^\$\s+/, '')).flatMap((word) => {
    const [, flag, value] = /^(--[\w-]+(?==)|-[dH](?=.))=?([\s\S]*)$/.exec(word) ?? [];
    return flag && value !== undefined ? [flag, value] : word;
  });
  if (!/(^|\/)curl(\.exe)?$/.test(program ?? '')) throw new Error('This does not start with curl.');
  let url: string | undefined;
  let data: string | undefined;
  const headers: string[] = [];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    if (DATA.test(word)) data = words.shift();
    else if (HEADER.test(word)) headers.push(words.shift()?.split(':')[0]?.trim().toLowerCase() ?? '');
    else if (TAKES_VALUE.test(word)) words.shift();
    else if (!word.startsWith('-')) url ??= word;
  }

  const address = (url ?? '').replace(/\/?(\?.*)?$/, '');
  const protocol = EDITABLE_PROTOCOLS.find((each) => address.endsWith(routeOf(each)));
  if (!protocol) throw new Error(`Its URL must end in ${EDITABLE_PROTOCOLS.map(routeOf).join(' or ')}.`);
  const baseUrl = address.slice(0, -routeOf(protocol).length).replace(/\/v1$/, '');
  const json = data === '@-' ? hereDocument : data;
  if (json === undefined) throw new Error('It has no body: there is no -d or --json.');
  if (json.startsWith('@'))
    throw new Error(`Its body is in the file ${json.slice(1)}. Paste that file into the JSON tab.`);
  try {
    return {
      baseUrl: (/^https?:\/\//.test(baseUrl) ? baseUrl : `http://${baseUrl}`).replace(/\/\/[^/]*@/, '//'),
      protocol: protocol.id,
      body: parseBody(json),
      droppedHeaders: headers.filter(
        (name) => !/^(content-type|accept)$/.test(name) && !protocol.headers?.some(([own]) => own === name),
      ),
    };
  } catch (error) {
    throw new Error(`Its body cannot be read: ${errorText(error)}`);
  }
}
