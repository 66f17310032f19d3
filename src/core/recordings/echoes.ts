/** A response in which each number stands for that many characters of its echoes. */
export type SplitResponse = (string | number)[];

// Fields that repeat the whole prompt in every response.
const ECHOES =
  /"(?:prompt_token_ids|input_ids|is_content)":\s*\[[^[\]]*\]|"message_spans":\s*\[[\d\s,[\]nul]*\]|"routed_experts":\s*(?:"[^"]*"|\{[^{}]*\})/g;

export const hasEcho = (text: string) => text.search(ECHOES) >= 0;

/** Takes the echoes of the prompt out of a response, leaving the length of each in its place. */
export function splitEchoes(body: string): { response: SplitResponse; echo: string } {
  const response: SplitResponse = [];
  let echo = '';
  let position = 0;
  for (const { 0: found, index } of body.matchAll(ECHOES)) {
    response.push(body.slice(position, index), found.length);
    echo += found;
    position = index + found.length;
  }
  // A slice would keep its whole body alive.
  return { response: [...response, body.slice(position)], echo: echo && structuredClone(echo) };
}

/** A part of a response starts and ends with a string, so without its brackets and outer quotes it joins its neighbours. */
export const jsonOfPart = (part: SplitResponse) => JSON.stringify(part).slice(2, -2);

/** `echoAt` gives the text for a range of the echoes. */
export function joinEchoes(response: SplitResponse, echoAt: (start: number, end: number) => string): string {
  let position = 0;
  return response
    .map((part) => {
      if (typeof part === 'string') return part;
      position += part;
      return echoAt(position - part, position);
    })
    .join('');
}
