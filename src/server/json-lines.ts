import type { Context, TypedResponse } from 'hono';
import { stream } from 'hono/streaming';
import { errorText } from '../core/support/words';

/** Answers with one JSON value a line as `work` goes on. A failure is a last line with `error`; leaving aborts it. */
export function streamLines<Line>(
  c: Context,
  work: (write: (line: Line) => Promise<unknown>, signal: AbortSignal) => Promise<unknown>,
) {
  c.header('content-type', 'application/x-ndjson');
  return stream(c, async (body) => {
    const leaving = new AbortController();
    body.onAbort(() => leaving.abort());
    const write = (line: unknown) => body.writeln(JSON.stringify(line));
    await work(write, leaving.signal).catch((error: unknown) => write({ error: { message: errorText(error) } }));
  }) as Response & TypedResponse<Line, 200, 'lines'>;
}
