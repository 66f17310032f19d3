import type { ComponentType } from 'react';
import type { ParamValues } from '../../../core/links/url-schema';
import { at } from '../../../core/support/lists';
import { WorstSeverity } from '../../components/findings/FindingText';
import { useParam } from '../../data/url';
import { lazyView } from '../../ui/feedback';
import type { Tab } from '../../ui/Tabs';
import { ChangesTools } from './changes/ChangesTools';
import { RolloutsTools, RolloutsView } from './RolloutsView';
import { RunFindingsView, useRunReport } from './RunFindingsView';
import { SearchView } from './SearchView';
import { TasksView } from './TasksView';
import type { RunViewProps } from './view-props';

/** Its id is the value of the URL's `show`. */
interface RunView extends Tab<ParamValues['show']> {
  View: ComponentType<RunViewProps>;
  /** Its controls, in the tab bar. */
  Tools?: ComponentType<RunViewProps>;
  isOffered?(props: RunViewProps): boolean;
}

const RUN_VIEWS: RunView[] = [
  { id: 'rollouts', label: 'Rollouts', View: RolloutsView, Tools: RolloutsTools },
  {
    id: 'changes',
    label: 'Changes',
    term: 'Changes',
    View: lazyView(() => import('./changes/ChangesView')),
    Tools: ChangesTools,
  },
  { id: 'findings', label: 'Findings', term: 'Finding', View: RunFindingsView },
  { id: 'mismatch', label: 'Mismatch', term: 'Mismatch', View: lazyView(() => import('./mismatch/RunMismatchView')) },
  { id: 'breakdown', label: 'Errors and tools', View: lazyView(() => import('./BreakdownView')) },
  { id: 'tasks', label: 'By task', View: TasksView, isOffered: ({ other }) => other !== undefined },
  { id: 'search', label: 'Search', View: SearchView },
];

export function useRunViews(props: RunViewProps): { views: RunView[]; shown: RunView } {
  const kinds = useRunReport(props).data?.kinds;
  const views = RUN_VIEWS.filter(({ isOffered }) => isOffered?.(props) ?? true).map((view) =>
    view.id === 'findings' ? { ...view, count: kinds?.length, mark: <WorstSeverity findings={kinds} /> } : view,
  );
  // A link need not name the view that its other parameters imply.
  const implied = useParam('search') ? 'search' : 'tasks';
  const wanted = useParam('show') ?? implied;
  return { views, shown: views.find(({ id }) => id === wanted) ?? at(views, 0) };
}
