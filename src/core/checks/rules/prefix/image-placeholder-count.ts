import { at, memoised, sum } from '../../../support/lists';
import { count } from '../../../support/words';
import { OTHER_MARKERS } from '../../../template/families';
import { graphOf, pathTo } from '../../../trace/graph';
import type { TraceNode } from '../../../trace/node';
import { defineRule } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { hasPromptIds } from '../masks/sampled-span';

/** Some templates put nothing between two images, so one that `touchesLast` may share its run. */
export const imagesIn = ({ message: { content } }: TraceNode) =>
  typeof content === 'string'
    ? []
    : content.flatMap((part, each) =>
        part.type === 'image' ? { url: part.url, touchesLast: content[each - 1]?.type === 'image' } : [],
      );

const hasImages = ({ trace }: RuleInput) => trace.nodes.some((node) => imagesIn(node).length);

/** Those that the server declared, or else the tokenizer's own where the rollout uses them. */
const placeholdersOf = memoised(({ trace, vocabulary }: RuleInput): number[] => {
  const declared = Object.entries(trace.mediaTokens ?? {}).flatMap(([id, kind]) =>
    kind === 'image' ? Number(id) : [],
  );
  if (declared.length || !vocabulary) return declared;
  return [...vocabulary.specials].flatMap(([id, text]) =>
    OTHER_MARKERS.image.includes(text) && trace.nodes.some(({ tokenIds }) => tokenIds.includes(id)) ? id : [],
  );
});

function runsIn({ tokenIds, mask }: TraceNode, node: number, placeholder: number) {
  const runs = [];
  for (let offset = tokenIds.indexOf(placeholder); offset >= 0; ) {
    let end = offset + 1;
    while (tokenIds[end] === placeholder) end++;
    if (!mask?.[offset]) runs.push({ node, offset, end });
    offset = tokenIds.indexOf(placeholder, end);
  }
  return runs;
}

export const imagePlaceholderCount = defineRule({
  id: 'image-placeholder-count',
  title: 'Image placeholders do not fit the images',
  severity: 'error',
  when:
    'A prompt has fewer runs of placeholder tokens than images, or one image has runs of different lengths. ' +
    'A single unexpanded token passes, and so do tiled images with several runs each.',
  why: 'Image features are laid over the placeholders in order. With the wrong count the trainer fails or misplaces them.',
  fix: 'Expand placeholders once, in the client or in the server, and never send expanded ids to code that expands them.',
  lacks(input) {
    if (input.lacksIds || !hasImages(input)) return input.lacksIds;
    if (!input.trace.nodes.some(hasPromptIds)) return 'prompt ids';
    return placeholdersOf(input).length ? undefined : "the id of the model's image placeholder";
  },
  *check(input) {
    if (!hasImages(input)) return;
    const { trace } = input;
    const runsByNode = trace.nodes.map((node, id) => placeholdersOf(input).flatMap((each) => runsIn(node, id, each)));
    const lengths = new Map<string, number>();
    for (const leaf of graphOf(trace).leaves) {
      const branch = pathTo(trace, leaf);
      // Messages after the last reply were never rendered.
      const path = branch.slice(0, branch.findLastIndex((id) => at(trace.nodes, id).sampled) + 1);
      if (!path.length || !hasPromptIds(at(trace.nodes, at(path, path.length - 1)))) continue;
      const images = path.flatMap((node) => imagesIn(at(trace.nodes, node)).map((image) => ({ ...image, node })));
      const runs = path.flatMap((id) => at(runsByNode, id));
      const trainedFrom = (node: number) => sum(path, (id) => (id >= node ? input.trained(id) : 0));
      if (runs.length < images.filter(({ touchesLast }) => !touchesLast).length) {
        const { node } = images.find((image) => !at(runsByNode, image.node).length) ?? at(images, runs.length);
        const message = `The prompt has ${count(images.length, 'image')}, but ${count(runs.length, 'run')} of placeholders.`;
        yield { node, message, tokens: trainedFrom(node) };
        return;
      }
      if (runs.length !== images.length) continue;
      for (const [position, run] of runs.entries()) {
        const { url } = at(images, position);
        const length = run.end - run.offset;
        if (length === 1 || !url) continue;
        const earlier = lengths.get(url) ?? length;
        lengths.set(url, length);
        if (earlier === length) continue;
        const message = `Image ${position + 1} has ${count(length, 'placeholder')} here, but had ${earlier} earlier.`;
        yield { ...run, message, tokens: trainedFrom(run.node) };
        return;
      }
    }
  },
});
