import { useDeferredValue, useMemo } from 'react';
import type { Sample } from '../../../core/compare/comparison';
import { type PrefixNode, prefixTree } from '../../../core/compare/prefix-tree';
import { tokenKeys, withGapsFilled } from '../../../core/compare/samples';
import { concatBytes, toUtf8 } from '../../../core/support/bytes';
import { at, groupBy } from '../../../core/support/lists';
import { count, ellipsis } from '../../../core/support/words';
import { inlineLabel } from '../../../core/text/glyphs';
import { idLabel } from '../../components/tokens/Glyphs';
import { Section } from '../../ui/layout';
import type { ColumnView } from './column-view';
import { showSample } from './Outputs';

interface Member {
  view: ColumnView;
  number: number;
  sample: Sample;
}

interface Tree {
  members: Member[];
  unit: 'token' | 'word';
  root: PrefixNode;
  spell(member: number, start: number, end: number): string;
}

const UNITS_SPELLED = 40;

function growTree(views: ColumnView[]): Tree {
  const members = views
    .flatMap((view) => view.samples.map((sample, number) => ({ view, number, sample })))
    .filter(({ sample }) => sample.state !== 'streaming' && (sample.text || sample.tokens?.ids.length));
  const outputs = members.flatMap(({ sample: { text, tokens } }) => (tokens?.ids.length ? { text, tokens } : []));
  if (outputs.length < members.length) {
    const words = members.map(({ sample }) => sample.text.match(/\s*\S+|\s+/g) ?? []);
    return {
      members,
      unit: 'word',
      root: prefixTree(words),
      spell: (member, start, end) => inlineLabel(toUtf8(at(words, member).slice(start, end).join('')), false),
    };
  }
  const runs = withGapsFilled(outputs);
  const spell: Tree['spell'] = (member, start, end) => {
    const { ids, pieces } = at(runs, member);
    return inlineLabel(
      concatBytes(
        Array.from(ids.subarray(start, end), (id, step) => pieces?.[start + step] ?? toUtf8(`${idLabel(id)} `)),
      ),
      false,
    );
  };
  return { members, unit: 'token', root: prefixTree(tokenKeys(runs)), spell };
}

export function SampleTree({ views }: { views: ColumnView[] }) {
  const settled = useDeferredValue(views);
  const tree = useMemo(() => growTree(settled), [settled]);
  const { root, members, unit } = tree;
  if (members.length < 2) return null;
  const about = `${count(members.length, 'sample')}, by ${unit}${unit === 'word' ? ' because some have no tokens' : ''}`;
  return (
    <Section title="Prefix tree" term="Prefix tree" aside={<span className="small muted">{about}</span>}>
      <ul className="sample-tree" aria-label="Prefix tree">
        {(root.end ? [root] : root.children).map((node) => (
          <Branch key={node.members[0]} tree={tree} node={node} />
        ))}
      </ul>
    </Section>
  );
}

function Branch({ tree, node: { start, end, members, ending, children } }: { tree: Tree; node: PrefixNode }) {
  const byColumn = [
    ...groupBy(
      members.map((member) => at(tree.members, member)),
      ({ view }) => view,
    ),
  ];
  const show = () => {
    for (const [{ column }, own] of byColumn) showSample(column.id, at(own, 0).number);
    document.querySelector('.outputs')?.scrollIntoView({ block: 'nearest' });
  };
  return (
    <li>
      <button type="button" className="row" title="Show these samples" onClick={show}>
        <bdi className="mono clip">
          {ellipsis(tree.spell(at(members, 0), start, Math.min(end, start + UNITS_SPELLED)), 200)}
          {end - start > UNITS_SPELLED && '…'}
        </bdi>
        <span className="muted">
          {count(end - start, tree.unit)}
          {ending.length > 0 && children.length > 0 && `; ${ending.length} end here`}
        </span>
        <span className="grow" />
        <span className="number">{byColumn.map(([{ letter }, own]) => `${letter} ×${own.length}`).join('  ')}</span>
        <i className="share" style={{ backgroundSize: `${(100 * members.length) / tree.members.length}% 100%` }} />
      </button>
      {children.length > 0 && (
        <ul>
          {children.map((child) => (
            <Branch key={child.members[0]} tree={tree} node={child} />
          ))}
        </ul>
      )}
    </li>
  );
}
