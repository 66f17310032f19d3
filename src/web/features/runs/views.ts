import type { ComponentType } from 'react';
import { at } from '../../../core/support/lists';
import { useParam } from '../../data/location';
import { RolloutsTools, RolloutsView } from './RolloutsView';
import { RunFindingsView, useRunReport } from './RunFindingsView';
import { SearchView } from './SearchView';
import { TasksView } from './TasksView';
import type { RunViewProps } from './view-props';

interface RunView {
  /** The value of the URL's `show`. */
  id: string;
  label: string;
  count?: number;
  View: ComponentType<RunViewProps>;
  /** Its controls, in the tab bar. */
  Tools?: ComponentType<RunViewProps>;
  isOffered?(props: RunViewProps): boolean;
}

const RUN_VIEWS: RunView[] = [
  { id: 'rollouts', label: 'Rollouts', View: RolloutsView, Tools: RolloutsTools },
  { id: 'findings', label: 'Findings', View: RunFindingsView },
  { id: 'tasks', label: 'By task', View: TasksView, isOffered: ({ other }) => other !== undefined },
  { id: 'search', label: 'Search', View: SearchView },
];

export function useRunViews(props: RunViewProps): { views: RunView[]; shown: RunView } {
  const kinds = useRunReport(props).data?.kinds.length;
  const views = RUN_VIEWS.filter(({ isOffered }) => isOffered?.(props) ?? true).map((view) =>
    view.id === 'findings' ? { ...view, count: kinds } : view,
  );
  // A link need not name the view that its other parameters imply.
  const implied = useParam('search') ? 'search' : 'tasks';
  const wanted = useParam('show') ?? implied;
  return { views, shown: views.find(({ id }) => id === wanted) ?? at(views, 0) };
}
