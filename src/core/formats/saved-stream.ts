import { completePrompt } from '../engines/capture';
import { recogniseProtocol } from '../protocols';
import { ExchangeReader } from '../protocols/exchange';
import { commitExchange, turnsOf } from '../protocols/turns';
import { fromUtf8, toByteString, toUtf8 } from '../support/bytes';
import { asString, dig, isObject, tryParseJson } from '../support/json';
import type { Vocabulary } from '../tokenizer/vocabulary';
import type { Header } from '../trace/exchange';
import { emptyTrace, type Problem } from '../trace/trace';
import type { ImportedRecord } from './importer';

const LABEL = ': tokenloupe ';

/** A comment line that carries what the file itself does not: its name, and the text of the request beside it. */
export const labelSavedStream = (name: string, request: string | undefined) =>
  toUtf8(`${LABEL}${JSON.stringify({ name, request })}\n`);

/** The output of `curl -N`, with or without `-i`. */
export const isSavedStream = (opening: string) => /^\ufeff?\s*(data:|event:|id:|:|HTTP\/\d)/.test(opening);

const HEAD = /^(?:HTTP\/[\d.]+ 100[^\n]*\n\r?\n)?HTTP\/[\d.]+ (\d{3})[^\n]*\n((?:[^\r\n]+\r?\n)*)\r?\n/;

function splitHead(bytes: Uint8Array): { status?: number; headers: Header[]; body: Uint8Array } {
  const [head = '', status, lines = ''] = HEAD.exec(toByteString(bytes.subarray(0, 65536))) ?? [];
  const headers = [...lines.matchAll(/^([^:\r\n]+):\s*([^\r\n]*)/gm)].map(
    ([, name = '', value = '']): Header => [name, value],
  );
  return { status: status ? Number(status) : undefined, headers, body: bytes.subarray(head.length) };
}

export function readSavedStream(bytes: Uint8Array, fallbackId: string, vocabulary?: Vocabulary): ImportedRecord {
  const labelEnd = fromUtf8(bytes.subarray(0, LABEL.length)) === LABEL ? bytes.indexOf(0x0a) + 1 : 0;
  const label = labelEnd ? tryParseJson(fromUtf8(bytes.subarray(LABEL.length, labelEnd))) : undefined;
  const requestText = asString(dig(label, 'request'));
  const parsed = tryParseJson(requestText ?? '');
  const request = isObject(parsed) ? parsed : undefined;
  const { status, headers, body } = splitHead(bytes.subarray(labelEnd));

  const reader = new ExchangeReader({ protocol: recogniseProtocol(request, fromUtf8(body)).id, request });
  if (status) reader.head(status, headers);
  reader.push(body);
  reader.end('closed');
  const { exchange, reducer } = reader;
  if (!reducer.choices().length && !reducer.error && (status ?? 200) < 400) {
    return { traces: [], skipped: ['this stream has no reply in any known protocol'] };
  }

  const turns = turnsOf(reader).map((turn) => ({
    ...turn,
    prompt: completePrompt(turn.messages, turn.prompt, undefined, vocabulary),
  }));
  const name = asString(dig(label, 'name'));
  const { trace } = commitExchange(emptyTrace(name || fallbackId), exchange, turns);
  const errors = trace.calls.slice(0, 1).flatMap((call) => call.error ?? []);
  const problems: Problem[] =
    requestText !== undefined && !request
      ? [{ path: `${name}.request.json`, message: 'is not a JSON object, so the stream is shown without its request.' }]
      : [];
  return {
    traces: [
      {
        ...trace,
        episode: { task: name, errors: [] },
        ok: !errors.length,
        errors,
        problems: [...problems, ...trace.problems],
      },
    ],
    skipped: [],
  };
}
