import { useMutation, useQuery } from '@tanstack/react-query';
import { Check, Copy, FolderOpen, Link2, Save, Trash2 } from 'lucide-react';
import { useState } from 'react';
import type { Comparison } from '../../../core/compare/comparison';
import { comparisonMarkdown } from '../../../core/compare/markdown';
import { type Params, urlOf } from '../../../core/links/url-schema';
import { useCommands } from '../../components/commands/handlers';
import { tooltipOf } from '../../components/commands/table';
import { hasServer } from '../../data/environment';
import { upstreamsQuery } from '../../data/upstreams';
import { hrefOf, navigate, setParams } from '../../data/url';
import { useCopy } from '../../ui/clipboard';
import { Button, IconButton, LinkButton, TextInput } from '../../ui/controls';
import { Dialog } from '../../ui/Dialog';
import { Notice } from '../../ui/feedback';
import type { ColumnView } from './columns';
import { changeSetup } from './edits';
import { useRun } from './run';
import {
  blankComparison,
  deleteComparison,
  exampleComparison,
  saveComparison,
  savedComparisonsQuery,
  showComparison,
  useComparison,
} from './store';

export function CompareBar({ views }: { views: ColumnView[] }) {
  const { comparison, saved } = useComparison();
  const running = useRun(({ stop }) => stop !== undefined);
  const [opening, setOpening] = useState(false);
  const link = useCopy();
  const markdown = useCopy();
  const save = useMutation({ mutationFn: saveComparison, onSuccess: (id) => setParams({ id }, 'replace') });
  const isSaved = saved?.comparison === comparison;
  useCommands({
    saveComparison: hasServer && !running && (() => save.mutate()),
    openComparison: !running && (() => setOpening(true)),
  });

  const copyUrl = (params: Params) => link.copy(new URL(hrefOf(urlOf('compare', params)), location.href).href);
  const copyLink = () =>
    hasServer
      ? save.mutate(undefined, { onSuccess: (id) => copyUrl({ id }) })
      : copyUrl({ setup: JSON.stringify(comparison.setup) });
  const copyMarkdown = () =>
    markdown.copy(
      comparisonMarkdown(
        comparison.setup.title,
        views.map((view) => ({
          ...view,
          title: `${view.letter}: ${view.name}`,
          samples: view.outdated ? [] : view.samples,
        })),
      ),
    );

  return (
    <>
      <div className="toolbar">
        <TextInput
          className="grow comparison-title"
          aria-label="Title"
          value={comparison.setup.title}
          onChange={(title) => changeSetup({ title })}
        />
        <Button icon={FolderOpen} disabled={running} onClick={() => setOpening(true)}>
          Open
        </Button>
        {hasServer && (
          <Button
            icon={isSaved ? Check : Save}
            title={tooltipOf('saveComparison')}
            disabled={running}
            onClick={() => save.mutate()}
          >
            {isSaved ? 'Saved' : 'Save'}
          </Button>
        )}
        <Button
          icon={link.copied ? Check : Link2}
          title={hasServer ? 'Saves it, and copies its link' : undefined}
          disabled={running}
          onClick={copyLink}
        >
          Copy link
        </Button>
        <Button icon={markdown.copied ? Check : Copy} onClick={copyMarkdown}>
          Copy as Markdown
        </Button>
      </div>
      {save.error && <Notice tone="error">It could not be saved: {save.error.message}</Notice>}
      {opening && <OpenDialog onClose={() => setOpening(false)} />}
    </>
  );
}

function OpenDialog({ onClose }: { onClose(): void }) {
  const saved = useQuery({ ...savedComparisonsQuery, enabled: hasServer });
  const upstreams = useQuery(upstreamsQuery).data ?? [];
  const remove = useMutation({
    mutationFn: deleteComparison,
    onSuccess: () => setParams({ id: undefined }, 'replace'),
  });
  const [doomed, setDoomed] = useState<string>();
  const start = (comparison: Comparison) => {
    showComparison(comparison);
    navigate(urlOf('compare'));
    onClose();
  };
  const open = (id: string) => {
    // Forgetting the id makes the page fetch it, even if it is the one being edited.
    navigate(urlOf('compare', { id }));
    useComparison.setState((state) => (state.saved?.id === id ? { saved: undefined } : {}));
    onClose();
  };
  const error = saved.error ?? remove.error;
  return (
    <Dialog title="Comparisons" onClose={onClose}>
      <div className="row">
        <Button onClick={() => start(blankComparison(upstreams.map(({ name }) => name)))}>New</Button>
        <Button onClick={() => start(exampleComparison())}>The example</Button>
      </div>
      {error && <Notice tone="error">{error.message}</Notice>}
      {saved.data?.length === 0 && <p className="muted">Nothing is saved yet.</p>}
      {saved.data?.map(({ id, title, modified }) => (
        <div key={id} className="row small">
          <LinkButton className="grow clip" onClick={() => open(id)}>
            {title || 'Untitled'}
          </LinkButton>
          <span className="muted">{new Date(modified * 1000).toLocaleString()}</span>
          {doomed === id ? (
            <Button className="tone-error" onClick={() => remove.mutate(id)}>
              Delete for good
            </Button>
          ) : (
            <IconButton icon={Trash2} label={`Delete ${title}`} onClick={() => setDoomed(id)} />
          )}
        </div>
      ))}
    </Dialog>
  );
}
