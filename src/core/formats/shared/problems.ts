import { ShapeError } from '../../support/shape-error';
import type { Problem } from '../../trace/trace';

/** Collects what is wrong with a trace while the rest of it is read. */
export class Problems {
  readonly found: Problem[] = [];

  add(path: string, message: string, node?: number): void {
    this.found.push({ path, message, node });
  }

  addLink(path: string, message: string): void {
    this.found.push({ path, message, isLink: true });
  }

  /** Reads a part the trace can do without. Absent gives undefined; so does malformed, with a problem. */
  optional<T>(value: unknown, read: (value: unknown) => T, node?: number): T | undefined {
    if (value === undefined || value === null) return undefined;
    try {
      return read(value);
    } catch (error) {
      if (!(error instanceof ShapeError)) throw error;
      this.add(error.path, `${error.problem}. It is left out; Raw has it as written.`, node);
      return undefined;
    }
  }
}
