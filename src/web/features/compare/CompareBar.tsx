import { useMutation } from '@tanstack/react-query';
import { Check, Copy, FolderOpen, Link2, Save } from 'lucide-react';
import { type FormEvent, useState } from 'react';
import type { Comparison } from '../../../core/compare/comparison';
import { comparisonMarkdown, type DescribedColumn } from '../../../core/compare/markdown';
import { type Params, urlOf } from '../../../core/links/url-schema';
import { newId } from '../../../core/support/ids';
import { useCommands } from '../../components/commands/handlers';
import { tooltipOf } from '../../components/commands/table';
import { hasServer } from '../../data/environment';
import { hrefOf, setParams } from '../../data/url';
import { useCopy } from '../../ui/clipboard';
import { Button, TextInput } from '../../ui/controls';
import { Dialog } from '../../ui/Dialog';
import { Notice } from '../../ui/feedback';
import { type ColumnView, doubtsOf } from './column-view';
import { changeSetup } from './edits';
import { OpenDialog } from './OpenDialog';
import { useRun } from './run';
import { idToLink, saveComparison, saveComparisonAs } from './saving';
import { useComparison } from './store';

const showSavedId = () => setParams({ id: useComparison.getState().saved?.id }, 'replace');

function describe(view: ColumnView): DescribedColumn {
  const { letter, name, answer, outdated, samples, probe, probeTime } = view;
  const date = (seconds: number) => new Date(seconds * 1000).toISOString().replace(/\.\d+/, '');
  const remarks = [
    answer?.time ? `Asked at ${date(answer.time)}.` : [],
    probe && probeTime ? `Probed at ${date(probeTime)}.` : [],
    doubtsOf(view),
    outdated ? `Its samples are left out. ${outdated}` : [],
  ];
  return { ...view, title: `${letter}: ${name}`, samples: outdated ? [] : samples, remarks: remarks.flat() };
}

export function CompareBar({ views }: { views: ColumnView[] }) {
  const { comparison, saved } = useComparison();
  const running = useRun(({ stop }) => stop !== undefined);
  const [opening, setOpening] = useState(false);
  const [naming, setNaming] = useState(false);
  const link = useCopy();
  const markdown = useCopy();
  const save = useMutation({ mutationFn: saveComparison, onSuccess: showSavedId });
  const isSaved = saved?.comparison === comparison;
  useCommands({
    saveComparison: hasServer && !running && (() => save.mutate()),
    openComparison: !running && (() => setOpening(true)),
  });

  const copyUrl = (params: Params) => link.copy(new URL(hrefOf(urlOf('compare', params)), location.href).href);
  const share = useMutation({
    mutationFn: (_shown: Comparison) => idToLink(),
    onSuccess(id) {
      showSavedId();
      copyUrl({ id });
    },
  });
  const copyLink = () => (hasServer ? share.mutate(comparison) : copyUrl({ setup: JSON.stringify(comparison.setup) }));
  const copyMarkdown = () => markdown.copy(comparisonMarkdown(comparison.setup.title, views.map(describe)));
  const error = save.error ?? share.error;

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
            once
            icon={isSaved ? Check : Save}
            title={tooltipOf('saveComparison')}
            disabled={running}
            onClick={() => save.mutate()}
          >
            {isSaved ? 'Saved' : 'Save'}
          </Button>
        )}
        {hasServer && saved && (
          <Button once disabled={running} onClick={() => setNaming(true)}>
            Save as…
          </Button>
        )}
        <Button
          once
          icon={link.copied ? Check : Link2}
          title={hasServer ? 'Links to what is shown. Unsaved changes are saved as a new comparison.' : undefined}
          disabled={running}
          onClick={copyLink}
        >
          Copy link
        </Button>
        <Button icon={markdown.copied ? Check : Copy} onClick={copyMarkdown}>
          Copy as Markdown
        </Button>
      </div>
      {error && <Notice tone="error">It could not be saved: {error.message}</Notice>}
      {share.variables === comparison && share.data && saved && share.data !== saved.id && (
        <Notice tone="info">The link is to a copy with your changes. The saved comparison is as it was.</Notice>
      )}
      {naming && <SaveAsDialog title={comparison.setup.title} onClose={() => setNaming(false)} />}
      {opening && <OpenDialog onClose={() => setOpening(false)} />}
    </>
  );
}

function SaveAsDialog({ title: shown, onClose }: { title: string; onClose(): void }) {
  const [id] = useState(newId);
  const [title, setTitle] = useState(`${shown} (copy)`);
  const save = useMutation({
    mutationFn: () => saveComparisonAs(id, title),
    onSuccess() {
      showSavedId();
      onClose();
    },
  });
  const submit = (event: FormEvent) => {
    event.preventDefault();
    save.mutate();
  };
  return (
    <Dialog title="Save as a new comparison" onClose={onClose}>
      <form className="row" onSubmit={submit}>
        <TextInput className="grow" aria-label="New title" value={title} onChange={setTitle} />
        <Button look="primary" type="submit">
          Save
        </Button>
      </form>
      {save.error && <Notice tone="error">It could not be saved: {save.error.message}</Notice>}
    </Dialog>
  );
}
