import { useMutation, useQuery } from '@tanstack/react-query';
import type { Comparison } from '../../../core/compare/comparison';
import { urlOf } from '../../../core/links/url-schema';
import { hasServer } from '../../data/environment';
import { upstreamsQuery } from '../../data/upstreams';
import { navigate, setParams } from '../../data/url';
import { Button, DeleteButton, LinkButton } from '../../ui/controls';
import { Dialog } from '../../ui/Dialog';
import { Notice } from '../../ui/feedback';
import { UndoNotice } from '../../ui/undo';
import { deleteComparison, fetchComparison, savedComparisonsQuery, undoDeleting } from './saving';
import { blankComparison, exampleComparison, showComparison, useComparison } from './store';

export function OpenDialog({ onClose }: { onClose(): void }) {
  const saved = useQuery({ ...savedComparisonsQuery, enabled: hasServer });
  const upstreams = useQuery(upstreamsQuery).data ?? [];
  const remove = useMutation({
    mutationFn: ({ id, forGood }: { id: string; forGood?: boolean }) => deleteComparison(id, forGood),
    onSuccess: () => setParams({ id: useComparison.getState().saved?.id }, 'replace'),
  });
  const show = (comparison: Comparison, id?: string) => {
    showComparison(comparison, id);
    navigate(urlOf('compare', { id }));
    onClose();
  };
  const open = useMutation({ mutationFn: fetchComparison, onSuccess: (comparison, id) => show(comparison, id) });
  const error = saved.error ?? open.error;
  return (
    <Dialog title="Comparisons" onClose={onClose}>
      <div className="row">
        <Button once onClick={() => show(blankComparison(upstreams.map(({ name }) => name)))}>
          New
        </Button>
        <Button once onClick={() => show(exampleComparison())}>
          The example
        </Button>
      </div>
      {error && <Notice tone="error">{error.message}</Notice>}
      {saved.data?.length === 0 && <p className="muted">Nothing is saved yet.</p>}
      {saved.data?.map(({ id, title, modified }) => (
        <div key={id} className="row small">
          <LinkButton className="grow clip" onClick={() => open.mutate(id)}>
            {title || 'Untitled'}
          </LinkButton>
          <span className="muted">{new Date(modified * 1000).toLocaleString()}</span>
          <DeleteButton label={`Delete ${title}`} disabled={remove.isPending} onClick={() => remove.mutate({ id })} />
        </div>
      ))}
      {remove.error && (
        <Notice
          tone="error"
          actions={
            <Button once onClick={() => remove.mutate({ ...remove.variables, forGood: true })}>
              Delete for good
            </Button>
          }
        >
          It was not deleted, since it could not be kept for Undo: {remove.error.message}
        </Notice>
      )}
      <UndoNotice of={undoDeleting} />
    </Dialog>
  );
}
