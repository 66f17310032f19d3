import { useQuery } from '@tanstack/react-query';
import { useEffect } from 'react';
import type { Preview } from '../../../core/runs/preview';
import type { RolloutRow, RunInfo } from '../../../core/runs/run-source';
import { at } from '../../../core/support/lists';
import { ABSENT, errorText } from '../../../core/support/words';
import { keys } from '../../data/freshness';
import { sourceOf } from '../../data/run-sources';
import { wantTokenizer } from './lent-tokenizer';

interface Asked {
  run: string;
  id: string;
  signal: AbortSignal;
  settle(preview: Promise<Preview>): void;
}

const AT_ONCE = 16;
/** Rows that scroll by sooner are never read. */
const PAUSE_MS = 40;
let waiting: Asked[] = [];
let isFetching = false;

/** One request at a time, so that a long scroll leaves no queue in front of the rows themselves. */
async function fetchWaiting(): Promise<void> {
  isFetching = true;
  await new Promise((wake) => setTimeout(wake, PAUSE_MS));
  for (;;) {
    waiting = waiting.filter(({ signal }) => !signal.aborted);
    const [first] = waiting;
    if (!first) break;
    const batch = waiting.filter(({ run }) => run === first.run).slice(0, AT_ONCE);
    waiting = waiting.filter((asked) => !batch.includes(asked));
    const previews = sourceOf(first.run).previews(batch.map(({ id }) => id));
    for (const [place, { settle }] of batch.entries()) settle(previews.then((all) => at(all, place)));
    await previews.catch(() => undefined);
  }
  isFetching = false;
}

/** Undefined until it has been read. */
function usePreview(run: string, id: string): Preview | undefined {
  const { data, error } = useQuery({
    queryKey: keys.trace(run, id, 'preview'),
    queryFn: ({ signal }) =>
      new Promise<Preview>((settle) => {
        waiting.push({ run, id, signal, settle });
        if (!isFetching) void fetchWaiting();
      }),
    gcTime: 60_000,
  });
  const lacksText = data?.prompt === null || data?.reply === null;
  useEffect(() => {
    if (lacksText) wantTokenizer(run);
  }, [lacksText, run]);
  return data ?? (error ? { prompt: '', reply: '', error: errorText(error) } : undefined);
}

interface PreviewProps {
  run: RunInfo;
  id: string;
  part: 'prompt' | 'reply';
}

export function PreviewText({ run, id, part }: PreviewProps) {
  const preview = usePreview(run.id, id);
  const text = preview?.[part];
  if (preview?.error) return <span className="preview tone-error">{preview.error}</span>;
  if (text === null) return <span className="preview muted">Only ids, and no tokenizer for them</span>;
  if (!text) return <span className="preview muted">{preview && ABSENT}</span>;
  return (
    <span className={`preview ${part}`}>
      <bdi>{text}</bdi>
    </span>
  );
}

/** Under a heading, which shows the group's prompt, the reply has the whole cell. */
export const previewCell = ({ id, hasHeading }: RolloutRow, run: RunInfo) => (
  <span className="previews">
    {!hasHeading && <PreviewText run={run} id={id} part="prompt" />}
    <PreviewText run={run} id={id} part="reply" />
  </span>
);
