import { manualUrl } from '../../core/links/manual';
import { isExported } from '../data/environment';
import { Link } from './Link';

/** `to` is written as in a page of `docs/`, such as `runs.md#filters`. An exported file has no manual, and so no link. */
export function ManualLink({ to, children }: { to: string; children: string }) {
  return !isExported && <Link to={manualUrl(to)}>{children}</Link>;
}
