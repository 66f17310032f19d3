import { useMemo } from 'react';
import { create } from 'zustand';
import { NO_SELECTION, type Params } from '../../../core/links/url-schema';
import { clamp } from '../../../core/support/lists';
import { Sequence } from '../../../core/trace/sequence';
import type { TokenAddress, Trace } from '../../../core/trace/trace';
import { setParams, useParam } from '../../data/url';
import { branchOf, type Selection, selectionIn } from './named-selection';

export { type Selection, startOfReply } from './named-selection';

type History = 'push' | 'replace';

/** `trace` must have a node. */
export function useSelection(trace: Trace): Selection {
  const named = useParam('branch');
  const node = useParam('node');
  const offset = useParam('offset');
  const from = useParam('from');
  const finding = useParam('finding');
  const branch = useMemo(() => branchOf(trace, { branch: named, node }), [trace, named, node]);
  const sequence = useMemo(() => Sequence.ofBranch(trace, branch), [trace, branch]);
  return useMemo(
    () => selectionIn(sequence, branch, { branch: named, node, offset, from, finding }),
    [sequence, branch, named, node, offset, from, finding],
  );
}

export function selectAddress(
  { node, offset }: TokenAddress,
  branch: number | undefined,
  how: History = 'push',
  view?: Params['view'],
): void {
  setParams({ ...NO_SELECTION, branch, node, offset, ...(view && { view }) }, how);
}

export function selectPosition({ sequence, branch }: Selection, position: number, how: History, anchor?: number): void {
  const cursor = clamp(position, 0, sequence.length - 1);
  setParams(
    { ...NO_SELECTION, branch, ...sequence.addressAt(cursor), from: anchor === cursor ? undefined : anchor },
    how,
  );
}

export function deselect(branch: number | undefined): void {
  setParams({ ...NO_SELECTION, branch, node: 'none' }, 'replace');
}

/** The position under the pointer, which the details preview. */
export const useHover = create<{ position?: number }>(() => ({}));
