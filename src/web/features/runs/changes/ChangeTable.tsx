import { ArrowDown, ArrowUp, ListFilter } from 'lucide-react';
import { type KeyboardEvent, useState } from 'react';
import { figure } from '../../../../core/runs/changes/words';
import { decimal } from '../../../../core/support/words';
import { Link } from '../../../components/Link';
import { setParams, urlWith } from '../../../data/url';
import { LinkButton } from '../../../ui/controls';
import { onOneLine } from '../one-line';
import { type Entry, isReward } from './entries';
import { Sparkline } from './SeriesPlot';

export const tableUrl = ({ filter }: Entry) => urlWith({ filter, show: 'rollouts', group: undefined });

export function FeatureName({ entry: { kind, feature, isUp, list } }: { entry: Entry }) {
  const Arrow = isUp ? ArrowUp : ArrowDown;
  const words = list === 'changed' ? ['Fell', 'Rose'] : ['Discouraged', 'Encouraged'];
  return (
    <>
      <Arrow role="img" aria-label={words[Number(isUp)]} />
      <bdi className={kind === 'phrase' ? 'clip phrase' : 'clip'}>{onOneLine(feature)}</bdi>
      {kind !== 'phrase' && <span className="small muted">{kind}</span>}
    </>
  );
}

function moveWithArrows(event: KeyboardEvent<HTMLElement>) {
  const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!move) return;
  event.preventDefault();
  const names = [...document.querySelectorAll<HTMLElement>('.change-name')];
  const next = names[names.indexOf(event.currentTarget) + move];
  next?.focus();
  next?.click();
}

interface ChangeTableProps {
  entries: Entry[];
  steps: number[];
  selected: Entry | undefined;
  /** How many rows are shown until all are asked for. */
  room: number;
}

export function ChangeTable({ entries, steps, selected, room }: ChangeTableProps) {
  const [isOpen, setOpen] = useState(false);
  const shown = entries.filter(({ id }, rank) => isOpen || rank < room || id === selected?.id);
  const isChanged = entries[0]?.list === 'changed';
  return (
    <>
      <table className="table change-table">
        <thead>
          <tr>
            <th>Strongest first</th>
            <th className="number" title={isChanged ? undefined : "Among rollouts below their group's mean advantage"}>
              {isChanged ? 'Before' : 'Low adv.'}
            </th>
            <th className="number" title={isChanged ? undefined : "Among rollouts above their group's mean advantage"}>
              {isChanged ? 'After' : 'High adv.'}
            </th>
            {steps.length > 1 && <th className="trend">By step</th>}
            <th className="number onset">{entries.some(({ onset }) => onset !== null) && 'Onset'}</th>
            <th className="number rewards" title="Mean rewards, in the groups that have rollouts of both kinds">
              Reward with
            </th>
            <th className="number">without</th>
            <th className="action">
              <span className="visually-hidden">Rollouts</span>
            </th>
          </tr>
        </thead>
        <tbody>
          {shown.map((entry) => (
            <tr
              key={entry.id}
              data-up={entry.isUp}
              aria-current={entry.id === selected?.id}
              onClick={({ defaultPrevented }) => defaultPrevented || setParams({ change: entry.id }, 'replace')}
            >
              <th scope="row">
                <button type="button" className="row change-name" title={entry.feature} onKeyDown={moveWithArrows}>
                  <FeatureName entry={entry} />
                </button>
              </th>
              <td className="number muted">{figure(entry, entry.from)}</td>
              <td className="number">
                <strong>{figure(entry, entry.to)}</strong>
              </td>
              {steps.length > 1 && (
                <td className="trend">
                  <Sparkline steps={steps} values={entry.series} isMean={entry.isMean} onset={entry.onset} />
                </td>
              )}
              <td className="number">{entry.onset}</td>
              <td className="number">{!isReward(entry) && decimal(entry.rewardWith, 2)}</td>
              <td className="number muted">{!isReward(entry) && decimal(entry.rewardWithout, 2)}</td>
              <td className="action">
                <Link
                  to={() => tableUrl(entry)}
                  aria-label={`Filter by ${entry.term}`}
                  title={`Filter by ${entry.term}`}
                >
                  <ListFilter aria-hidden />
                </Link>
              </td>
            </tr>
          ))}
        </tbody>
      </table>
      {entries.length > room && (
        <LinkButton className="small" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          {isOpen ? 'Show the strongest only' : `Show all ${entries.length}`}
        </LinkButton>
      )}
    </>
  );
}
