import { THINK as THINK_MARKUP } from '../../template/families';
import { END_OF_TURN_MARKERS } from '../../template/recognise';
import { type Message, messageText } from '../../trace/message';

const [THINK, THINK_END] = THINK_MARKUP;
/** Only these can be held back while they arrive, since `[` starts too much ordinary text. */
const ENDINGS = END_OF_TURN_MARKERS.filter((marker) => marker.startsWith('<'));
const LONGEST_HELD = 256;

/** `text` without an ending that may turn out to be the start of one of `markers`. */
function withoutPartial(text: string, markers: string[]): string {
  const start = text.lastIndexOf('<');
  return start >= 0 && markers.some((marker) => marker.startsWith(text.slice(start))) ? text.slice(0, start) : text;
}

function withoutEndOfTurn(text: string, final: boolean, alsoHeld: string[] = []): string {
  const head = text.slice(0, -LONGEST_HELD);
  let tail = text.slice(head.length);
  if (!final) tail = withoutPartial(tail, [...ENDINGS, ...alsoHeld]);
  for (
    let marker: string | undefined = '';
    marker !== undefined;
    marker = ENDINGS.find((each) => tail.trimEnd().endsWith(each))
  ) {
    if (marker) tail = tail.trimEnd().slice(0, -marker.length);
  }
  return head + tail;
}

const unlessBlank = (text: string) => (/\S/.test(text) ? text : '');

/**
 * What a bridged client should see of a Chat reply so far. Anything that may yet prove to be a marker or mere
 * whitespace is held back until `final`, so each result extends the one before.
 */
export function visibleText(message: Message, final: boolean): { thinking: string; text: string } {
  let thinking = message.reasoning ?? '';
  let text = messageText(message);
  const opening = text.trimStart();
  // A server with no reasoning parser leaves the tags in the text.
  if (!thinking && opening.startsWith(THINK)) {
    const end = opening.indexOf(THINK_END);
    thinking = opening.slice(THINK.length, end < 0 ? undefined : end);
    text = end < 0 ? '' : opening.slice(end + THINK_END.length);
  } else if (!thinking && !final && THINK.startsWith(opening)) text = '';
  const thoughtEnded = final || /\S/.test(text);
  return {
    thinking: unlessBlank(withoutEndOfTurn(thinking, thoughtEnded, [THINK_END])),
    text: unlessBlank(withoutEndOfTurn(text, final)),
  };
}
