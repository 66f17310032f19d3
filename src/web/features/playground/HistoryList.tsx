import { protocolOf } from '../../../core/protocols';
import { at } from '../../../core/support/lists';
import { DeleteButton } from '../../ui/controls';
import { EmptyState } from '../../ui/feedback';
import { VirtualList } from '../../ui/VirtualList';
import { deleteEntry, reopen, useConversation } from './conversation';
import { useHistory } from './history';

const when = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit' });

export function HistoryList() {
  const entries = useHistory((history) => history.entries);
  const currentId = useConversation((state) => state.current?.entry.id);
  const busy = useConversation((state) => state.inFlight !== undefined);
  if (!entries.length)
    return <EmptyState title="Nothing sent yet">Each request and its reply is listed here.</EmptyState>;
  return (
    <VirtualList label="History" count={entries.length} estimatedHeight={70}>
      {(item) => {
        const entry = at(entries, entries.length - 1 - item);
        const isPending = entry.outcome === 'pending';
        return (
          <div className="history-entry" aria-current={entry.id === currentId}>
            <button type="button" disabled={busy || isPending} onClick={() => reopen(entry)}>
              <span className="clip">{entry.asked || '(no text)'}</span>
              <span className="clip muted">{entry.answered || '(no reply)'}</span>
              <span className="clip muted">
                {when.format(entry.at)} · {entry.upstream} · {protocolOf(entry.dialect).label}
                {entry.outcome !== 'complete' && <span className="tone-warning"> · {entry.outcome}</span>}
              </span>
            </button>
            <DeleteButton label="Delete from the history" disabled={isPending} onClick={() => deleteEntry(entry)} />
          </div>
        );
      }}
    </VirtualList>
  );
}
