const STRUCTURE = /"[^"\\]*(?:\\.[^"\\]*)*"|\[[^[\]{}"]*\]|\{\s*\}|[{}[\],:]|[^\s"{}[\],:]+/g;
const ITEMS_PER_LINE = 512;

/**
 * Indents JSON text without parsing it, so that numbers and escapes stay exactly as written.
 * Arrays of plain values are kept to few lines, as token arrays would otherwise bury everything else.
 */
export function indentJson(text: string): string {
  let depth = 0;
  const lineBreak = () => `\n${'  '.repeat(depth)}`;
  const parts: string[] = [];
  for (const [token] of text.matchAll(STRUCTURE)) {
    if (token === '{' || token === '[') {
      depth++;
      parts.push(token, lineBreak());
    } else if (token === '}' || token === ']') {
      depth = Math.max(0, depth - 1);
      parts.push(lineBreak(), token);
    } else if (token === ',') parts.push(',', lineBreak());
    else if (token === ':') parts.push(': ');
    else if (token.startsWith('[')) {
      let items = 0;
      parts.push(
        token.replace(/\s+/g, '').replaceAll(',', () => (++items % ITEMS_PER_LINE ? ', ' : `,${lineBreak()}  `)),
      );
    } else parts.push(token);
  }
  return parts.join('');
}
