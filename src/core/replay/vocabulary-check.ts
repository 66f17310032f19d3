import { concatBytes, fromUtf8 } from '../support/bytes';
import { asArray, asNumber, dig } from '../support/json';
import { ellipsis } from '../support/words';
import { tokenBytes } from '../text/clusters';
import type { Vocabulary } from '../tokenizer/vocabulary';
import { messageText } from '../trace/message';
import { type TraceNode, UNKNOWN_ID } from '../trace/node';
import type { Trace } from '../trace/trace';
import type { ReplayServer } from './server';

export type VocabularyFit = { fits: true } | { fits: false | undefined; reason: string };

const NODES_CHECKED = 3;
const TOKENS_CHECKED = 200;
/** A model samples some splits that a tokenizer would not make, and a cut text ends in another token. */
const MIN_SHARE_FOUND = 0.7;

export async function tokenize({ engine, call, model }: ReplayServer, text: string): Promise<number[] | undefined> {
  const ids = asArray(dig(await engine.tokenRoutes?.tokenize(call, model, text), 'tokens')).flatMap(
    (id) => asNumber(id) ?? [],
  );
  return ids.length ? ids : undefined;
}

/** Text whose ids the node holds: its own tokens spelled out where that can be done, and otherwise its message. */
function textOf(node: TraceNode, vocabulary: Vocabulary | undefined): string {
  const pieces = Array.from(node.tokenIds.subarray(0, TOKENS_CHECKED), (_id, offset) =>
    tokenBytes(node, offset, vocabulary),
  );
  return pieces.every((piece) => piece !== undefined)
    ? fromUtf8(concatBytes(pieces))
    : messageText(node.message)
        .trim()
        .slice(0, 4 * TOKENS_CHECKED);
}

/** Related vocabularies share their words and differ in their markers, so each of these must match exactly. */
function markersIn(nodes: TraceNode[], vocabulary: Vocabulary | undefined): Map<number, string> {
  const markers = new Map<number, string>();
  for (const node of nodes) {
    node.tokenIds.forEach((id, offset) => {
      if (markers.has(id) || (vocabulary && !vocabulary.isSpecial(id))) return;
      const text = fromUtf8(tokenBytes(node, offset, vocabulary) ?? new Uint8Array());
      if (vocabulary || /^<\|.+\|>$/.test(text)) markers.set(id, text);
    });
  }
  return markers;
}

/** Has the server tokenise the trace's own text. No id is sent. */
export async function checkVocabulary(
  server: ReplayServer,
  trace: Trace,
  vocabulary: Vocabulary | undefined,
): Promise<VocabularyFit> {
  const nodes = trace.nodes.filter(({ tokenIds }) => tokenIds.length && !tokenIds.includes(UNKNOWN_ID));
  const samples = nodes
    .slice(0, 50)
    .map((node) => ({ node, text: textOf(node, vocabulary) }))
    .filter(({ text }) => text)
    .slice(0, NODES_CHECKED);
  if (!samples.length) return { fits: undefined, reason: 'the trace has no text to check its vocabulary with' };
  const differs = (text: string, theirs: number[], ours: string): VocabularyFit => ({
    fits: false,
    reason: `"${server.name}" has another vocabulary: it reads ${JSON.stringify(ellipsis(text, 30))} as ${ellipsis(theirs.join(' '), 40)}, ${ours}`,
  });

  let total = 0;
  let found = 0;
  let first: VocabularyFit | undefined;
  for (const { node, text } of samples) {
    const ids = await tokenize(server, text);
    if (!ids)
      return {
        fits: undefined,
        reason: `"${server.name}" did not tokenise a text, so its vocabulary cannot be checked`,
      };
    total += ids.length;
    found += ids.filter((id) => node.tokenIds.includes(id)).length;
    first ??= differs(text, ids, 'which the trace does not');
  }
  if (first && found < MIN_SHARE_FOUND * total) return first;
  for (const [id, text] of markersIn(nodes, vocabulary)) {
    const ids = (await tokenize(server, text)) ?? [];
    if (!ids.includes(id)) return differs(text, ids, `and the trace as ${id}`);
  }
  return { fits: true };
}
