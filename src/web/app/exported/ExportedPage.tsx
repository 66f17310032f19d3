import '../app.css';
import './exported.css';
import { useEffect, useMemo, useState } from 'react';
import { type Contents, readRollout, vocabularyOf } from '../../../core/export/html/embedded';
import type { Marks } from '../../../core/trace/notes';
import { useCommands } from '../../components/commands/handlers';
import { WithNavigator } from '../../components/Panes';
import { TracePanes } from '../../components/trace/TracePanes';
import { useTraceId } from '../../data/url';
import { FailureNotice, RolloutSummary } from '../../features/inspector/RolloutSummary';
import { Contained, EmptyState, Notice } from '../../ui/feedback';
import CommandDialog from '../CommandDialogs';
import { ViewControls } from '../ViewControls';
import { RolloutList } from './RolloutList';

export function ExportedPage({ title, rollouts, blocks }: Contents & { blocks: Element[] }) {
  const traceId = useTraceId();
  const current = rollouts.findIndex(({ id }) => id === traceId);
  const { step, task, marks } = rollouts[current] ?? {};
  const block = blocks[current];
  const crumbs = [title, step !== undefined && `step ${step}`, task, traceId].filter(Boolean);
  const tabTitle = [...crumbs.toReversed(), 'Tokenloupe'].join(' · ');
  useEffect(() => {
    document.title = tabTitle;
  }, [tabTitle]);
  const [showsCommands, setShowsCommands] = useState(false);
  useCommands({ palette: () => setShowsCommands(true) });

  const isOneOfMany = rollouts.length > 1;
  const open = block ? (
    <Contained resetKey={block}>
      <Rollout block={block} marks={marks} />
    </Contained>
  ) : (
    <EmptyState title="No such rollout">This file has no trace "{traceId}".</EmptyState>
  );
  return (
    <div className="column">
      <header className="top-bar">
        <h1 className="row">
          <img src={document.querySelector<HTMLLinkElement>('link[rel=icon]')?.href} alt="" width={18} height={18} />
          Tokenloupe
        </h1>
        <span className="crumbs grow clip small muted">{crumbs.join('  ›  ')}</span>
        <ViewControls navigator={isOneOfMany} details={block !== undefined} help={false} />
      </header>
      <main className="column">
        {isOneOfMany ? (
          <WithNavigator width={260} navigator={<RolloutList rollouts={rollouts} current={current} />}>
            {open}
          </WithNavigator>
        ) : (
          open
        )}
      </main>
      {showsCommands && <CommandDialog kind="palette" onClose={() => setShowsCommands(false)} />}
    </div>
  );
}

function Rollout({ block, marks }: { block: Element; marks: Marks | undefined }) {
  const { trace, report, vocabulary } = useMemo(() => {
    const { excerpt, ...rollout } = readRollout(block.textContent);
    return { ...rollout, vocabulary: excerpt && vocabularyOf(excerpt) };
  }, [block]);
  const hasText = vocabulary || trace.nodes.every((node) => !node.tokenIds.length || node.pieces?.[0]);
  return (
    <TracePanes
      trace={trace}
      vocabulary={vocabulary}
      checking={{ report, error: null, retry() {} }}
      marks={marks}
      notices={<FailureNotice trace={trace} />}
      tokenizerNotice={() =>
        !hasText && (
          <Notice tone="warning">This was exported without a tokenizer, so ids are shown beside each message.</Notice>
        )
      }
      summary={
        <>
          <RolloutSummary trace={trace} />
          <p className="section small muted">
            An exported copy. It leaves out the raw record and requests, addresses, paths, tracebacks, and most text in
            the rollout's info.
          </p>
        </>
      }
    />
  );
}
