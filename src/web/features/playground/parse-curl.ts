import { PLAYGROUND_PROTOCOLS } from '../../../core/protocols';
import { isSecretHeader } from '../../../core/protocols/exchange';
import { routeOf } from '../../../core/protocols/protocol';
import type { JsonObject } from '../../../core/support/json';
import { errorText } from '../../../core/support/words';
import type { Header, ProtocolId } from '../../../core/trace/exchange';
import { parseBody } from './parse-body';
import { splitCommands } from './shell-commands';

export interface PastedCall {
  /** The server's base, without the route. */
  baseUrl: string;
  protocol: ProtocolId;
  body: JsonObject;
  /** Those that hold no secret, and so can be stored with the draft. */
  headers: Header[];
  /** The header that carried the key. */
  keyHeader?: string;
  /** Absent where the command takes it from the environment. It must never be stored. */
  key?: string;
  droppedHeaders: string[];
  /** Variables in the body that the command does not set. They are left as written. */
  unsetVariables: string[];
}

const DATA = /^(-d|--data|--data-raw|--data-binary|--data-ascii|--json)$/;
const HEADER = /^(-H|--header)$/;
const SHORT_WITH_VALUE = 'dHXoumAebxwcDEKTrUyYz';
const TAKES_VALUE = new RegExp(
  `^(-[${SHORT_WITH_VALUE}]|--(request|output|user|max-time|user-agent|referer|cookie|cookie-jar|proxy|noproxy|write-out|` +
    'connect-timeout|retry(-delay|-max-time)?|cacert|cert|key|resolve|connect-to|dump-header|max-redirs|limit-rate))$',
);
const KEY_HEADER = /^(authorization|(x-)?(goog-)?api-key)$/;
/** The page or the browser sets these itself. */
const SET_FOR_US =
  /^(content-(type|length)|accept(-.*)?|host|connection|origin|referer|user-agent|priority|sec-.*|x-tokenloupe-.*)$/;

/** Pairs each option with its value, as in `-sd x`, `-dx` and `--data=x`. Other words have no option. */
function* optionsIn(words: string[]): Generator<{ option?: string; value: string }> {
  for (let position = 0; position < words.length; position++) {
    const word = words[position] ?? '';
    const long = /^(--[\w.-]+)(?:=([\s\S]*))?$/.exec(word);
    const short = new RegExp(`^-[\\w#]*?([${SHORT_WITH_VALUE}])([^]+)?$`).exec(word);
    const option = long?.[1] ?? (short ? `-${short[1]}` : undefined);
    if (!word.startsWith('-')) yield { value: word };
    else if (option && [DATA, HEADER, TAKES_VALUE].some((kind) => kind.test(option)))
      yield { option, value: (long ?? short)?.[2] ?? words[++position] ?? '' };
    else if (option === '--url' && long?.[2]) yield { value: long[2] };
  }
}

function readHeaders(lines: string[], own: Header[] = []) {
  const given = lines
    .map(
      (line): Header => [
        line
          .replace(/:[\s\S]*/, '')
          .trim()
          .toLowerCase(),
        line.replace(/^[^:]*:?/, '').trim(),
      ],
    )
    .filter(
      ([name, value]) => value && !SET_FOR_US.test(name) && !own.some((each) => `${each}` === `${[name, value]}`),
    );
  const [keyHeader, credential] = given.find(([name]) => KEY_HEADER.test(name)) ?? [];
  const isKept = ([name, value]: Header) => !isSecretHeader(name) && /^[\w-]+$/.test(name) && /^[ -#%-~]+$/.test(value);
  return {
    headers: given.filter(isKept),
    keyHeader,
    key: credential?.includes('$') ? undefined : credential?.replace(/^Bearer\s+/i, ''),
    droppedHeaders: given.filter((header) => !isKept(header) && header[0] !== keyHeader).map(([name]) => name),
  };
}

export function parseCurl(text: string): PastedCall {
  const { commands, unsetVariables } = splitCommands(text);
  const [command, second] = commands.filter(({ words }) => /(^|\/)curl(\.exe)?$/.test(words[0] ?? ''));
  if (!command) throw new Error('This does not start with curl.');
  if (second) throw new Error('This has several curl commands. Paste one at a time.');
  const options = [...optionsIn(command.words.slice(1))];
  const valuesOf = (kind: RegExp) => options.filter(({ option = '' }) => kind.test(option)).map(({ value }) => value);

  const address = (valuesOf(/^$/)[0] ?? '').replace(/\/?(\?.*)?$/, '');
  const protocol = PLAYGROUND_PROTOCOLS.find((each) => address.endsWith(routeOf(each)));
  if (!protocol) throw new Error(`Its URL must end in ${PLAYGROUND_PROTOCOLS.map(routeOf).join(' or ')}.`);
  const baseUrl = address.slice(0, -routeOf(protocol).length).replace(/\/v1$/, '');
  const data = valuesOf(DATA).at(-1);
  const json = data === '@-' ? command.input : data;
  if (json === undefined) throw new Error('It has no body: there is no -d or --json.');
  if (json.startsWith('@'))
    throw new Error(`Its body is in the file ${json.slice(1)}. Paste that file into the JSON tab.`);
  try {
    return {
      baseUrl: (/^https?:\/\//.test(baseUrl) ? baseUrl : `http://${baseUrl}`).replace(/\/\/[^/]*@/, '//'),
      protocol: protocol.id,
      body: parseBody(json),
      ...readHeaders(valuesOf(HEADER), protocol.headers),
      unsetVariables: unsetVariables.filter((variable) => json.includes(variable)),
    };
  } catch (error) {
    throw new Error(`Its body cannot be read: ${errorText(error)}`);
  }
}
