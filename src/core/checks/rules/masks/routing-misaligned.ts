import { count } from '../../../support/words';
import type { Routing, TraceNode } from '../../../trace/node';
import { defineRule } from '../../rule';
import { refusedCalls, WRONG_ROWS } from './problems';

/** What -1 becomes in one byte and in two. */
const isFill = (expert: number | undefined) => expert === 0xff || expert === 0xffff;

function repeatedExpert({ experts, layers, topK }: Routing, row: number, layer: number): number | undefined {
  const start = (row * layers + layer) * topK;
  for (let slot = start + 1; slot < start + topK; slot++)
    for (let earlier = start; earlier < slot; earlier++)
      if (experts[slot] === experts[earlier] && !isFill(experts[slot])) return experts[slot];
  return undefined;
}

/** A dense layer has no experts, and is written as the same filler for every token. */
function routedLayers(routing: Routing, rows: number): number[] {
  const all = Array.from({ length: routing.layers }, (_, layer) => layer);
  const routed = all.filter((layer) => {
    for (let row = 0; row < rows; row++) if (repeatedExpert(routing, row, layer) === undefined) return true;
    return false;
  });
  return routed.length ? routed : all;
}

function findRepeats(routing: Routing, rows: number) {
  const layers = routedLayers(routing, rows);
  let found: { offset: number; end: number; message: string } | undefined;
  for (let row = 0; row < rows; row++) {
    for (const layer of layers) {
      const expert = repeatedExpert(routing, row, layer);
      if (expert === undefined) continue;
      found ??= { offset: row, end: row, message: `Layer ${layer} lists expert ${expert} twice for one token.` };
      found.end = row + 1;
      break;
    }
  }
  return found;
}

function findStuckRows({ tokenIds }: TraceNode, { experts, layers, topK }: Routing, rows: number, fewest: number) {
  const width = layers * topK;
  const repeatsRow = (row: number) => {
    for (let slot = row * width; slot < (row + 1) * width; slot++)
      if (experts[slot] !== experts[slot - width]) return false;
    return true;
  };
  for (let offset = 0, end = 1; end <= rows; end++) {
    if (end < rows && tokenIds[end] !== tokenIds[end - 1] && repeatsRow(end)) continue;
    if (end - offset >= fewest && !experts.subarray(offset * width, (offset + 1) * width).every(isFill))
      return { offset, end, message: `${count(end - offset, 'token')} in a row have the same experts in every layer.` };
    offset = end;
  }
  return undefined;
}

export const routingMisaligned = defineRule({
  id: 'routing-misaligned',
  title: 'Expert routing does not fit the tokens',
  severity: 'error',
  when:
    'A reply has the wrong number of routing rows, a layer lists one expert twice, or a run of different tokens ' +
    'shares one row. Dense layers pass, and so do the fill values 255 and 65535.',
  why: 'Routing replay then sends tokens to experts that did not sample them, so the trainer scores another model.',
  fix: "Drop the batch's padding rows when routing is captured, and check the row count wherever turns are joined.",
  thresholds: {
    sameRows: {
      value: 16,
      about: 'How many different tokens in a row must share their experts. Untuned: no real routing was at hand.',
    },
  },
  lacks: ({ trace }) =>
    trace.nodes.some(({ routing }) => routing) || refusedCalls(trace, WRONG_ROWS).length ? undefined : 'expert routing',
  *check(input, { sameRows }) {
    yield* refusedCalls(input.trace, WRONG_ROWS);
    for (const [id, node] of input.trace.nodes.entries()) {
      const { routing } = node;
      if (!routing) continue;
      const rows = node.tokenIds.length - Number(routing.lastRowCopied === true);
      const found = findRepeats(routing, rows) ?? findStuckRows(node, routing, rows, sameRows);
      if (found) yield { ...found, node: id, tokens: input.trained(id, found.offset, found.end) };
    }
  },
});
