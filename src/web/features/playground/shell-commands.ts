export interface ShellCommand {
  words: string[];
  /** From a here-document, a here-string, or an `echo` or `cat` piped into it. */
  input?: string;
}

const ANSI_ESCAPES: Record<string, string> = { n: '\n', t: '\t', r: '\r' };
const VARIABLE = String.raw`\$(?:\{\w+\}|[A-Za-z_]\w*)`;
const PIECE = new RegExp(
  [
    // cmd and PowerShell continue a line with ^ and a backtick.
    String.raw`(?<continuation>(?:\\|(?<= )[\x60^])[ \t]*\n)`,
    String.raw`(?<comment>(?<=^|\s)#.*)`,
    String.raw`<<-?\s*(?<quote>['"]?)(?<delimiter>\w+)\k<quote>`,
    String.raw`(?<end>[\n;]|&&?|\|\|?)`,
    String.raw`(?<space>\s|\d?>>?\s*&?[^\s|;]+)`,
    `'(?<single>[^']*)'`,
    String.raw`\$'(?<ansi>(?:[^'\\]|\\[^])*)'`,
    String.raw`"(?<double>(?:[^"\\]|\\[^])*)"`,
    String.raw`\\(?<escaped>[^])`,
    `(?<plain>${VARIABLE}|[^'"\\\\])`,
  ].join('|'),
  'y',
);
const EXPANDED = new RegExp(String.raw`\\\n|\\([$\x60"\\])|(${VARIABLE})`, 'g');

const unescapeAnsi = (text: string) =>
  text.replace(/\\(u[\da-f]{4}|x[\da-f]{2}|[\s\S])/gi, (_all, code: string) =>
    code.length > 1 ? String.fromCharCode(Number.parseInt(code.slice(1), 16)) : (ANSI_ESCAPES[code] ?? code),
  );

/** Splits as a POSIX shell would, and runs nothing. Only variables that the text itself sets are expanded. */
export function splitCommands(pasted: string): { commands: ShellCommand[]; unsetVariables: string[] } {
  let text = `${pasted.replaceAll('\r\n', '\n')}\n`;
  const variables = new Map<string, string>();
  const unset = new Set<string>();
  const expand = (quoted: string) =>
    quoted.replace(EXPANDED, (_all, escaped?: string, variable?: string) => {
      const value = variable && variables.get(variable.replace(/\W/g, ''));
      if (variable && value === undefined) unset.add(variable);
      return value ?? variable ?? escaped ?? '';
    });

  const commands: ShellCommand[] = [];
  let command: ShellCommand = { words: [] };
  let word: string | undefined;
  const endWord = () => {
    const [, name, value = ''] = /^(\w+)=([\s\S]*)$/.exec(word ?? '') ?? [];
    const isLeading = command.words.every((each) => /^(\$|export|env|time)$/.test(each));
    if (name && isLeading) variables.set(name, value);
    else if (command.words.at(-1) === '<<<' && word !== undefined) command.input = word;
    else if (word !== undefined) command.words = isLeading ? [word] : [...command.words, word];
    word = undefined;
  };

  for (let position = 0; position < text.length; ) {
    PIECE.lastIndex = position;
    const piece = PIECE.exec(text)?.groups;
    if (!piece) throw new Error(`The quote at character ${position + 1} is never closed.`);
    position = PIECE.lastIndex;
    if (piece.continuation || piece.comment) continue;
    if (piece.delimiter) {
      const document = new RegExp(String.raw`\n([^]*?)\n\s*${piece.delimiter}\s*?(?=\n)`).exec(text.slice(position));
      if (!document) throw new Error(`The here-document never ends with ${piece.delimiter}.`);
      command.input = piece.quote ? document[1] : expand(document[1] ?? '');
      const start = position + document.index;
      text = text.slice(0, start) + text.slice(start + document[0].length);
    } else if (piece.space) endWord();
    else if (piece.end) {
      endWord();
      commands.push(command);
      const output = command.words[0] === 'echo' ? command.words.at(-1) : command.input;
      command = { words: [], input: piece.end === '|' ? output : undefined };
    } else {
      const literal =
        piece.single ?? piece.escaped ?? (piece.ansi === undefined ? undefined : unescapeAnsi(piece.ansi));
      word = (word ?? '') + (literal ?? expand(piece.double ?? piece.plain ?? ''));
    }
  }
  return { commands, unsetVariables: [...unset] };
}
