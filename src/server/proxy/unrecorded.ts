import { ellipsis } from '../../core/support/words';

const MOST_ROUTES = 50;

/** The routes to which a POST was only forwarded. Each is said once, so that an empty recording is never a surprise. */
export class UnrecordedRoutes {
  private readonly routes = new Set<string>();

  constructor(private readonly say: (message: string) => void) {}

  list(): string[] {
    return [...this.routes];
  }

  note(upstream: string, path: string): void {
    // A long segment with a digit is an id, as in /v1/responses/resp_1a2b3c4d5e/cancel.
    const general = path.replace(/\/(?=[^/]*\d)[^/]{12,}/g, '/…');
    const route = ellipsis(`/proxy/${upstream}${general}`, 200);
    if (this.routes.has(route) || this.routes.size >= MOST_ROUTES) return;
    this.routes.add(route);
    this.say(`POST ${route} is forwarded but not recorded: it is not a model call that Tokenloupe can read.`);
  }
}
