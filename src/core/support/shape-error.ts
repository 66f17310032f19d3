import { describeValue } from './json';

const LONGEST_WORD = 24;

/** Outside data of the wrong shape. `path` is the place inside the record, such as `nodes[4].mask`. */
export class ShapeError extends Error {
  override name = 'ShapeError';

  constructor(
    readonly path: string,
    readonly problem: string,
  ) {
    super(path ? `${path}: ${problem}` : problem);
  }

  static expected(path: string, expected: string, found: unknown): ShapeError {
    // Other text is never repeated, since it may be a key.
    const isWrongWord = typeof found === 'string' && expected.startsWith('"') && found.length <= LONGEST_WORD;
    return new ShapeError(
      path,
      `expected ${expected}, found ${isWrongWord ? JSON.stringify(found) : describeValue(found)}`,
    );
  }
}
