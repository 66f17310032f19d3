import { setTimeout as sleep } from 'node:timers/promises';
import { type Dispatcher, EnvHttpProxyAgent, interceptors, request } from 'undici';
import { errorCode } from '../usage-error';

const TIMEOUT_MS = 30_000;
const RETRY_WAITS_MS = [100, 500, 2000];
const LONGEST_WAIT_MS = 60_000;

/** Node's own agents ignore HTTPS_PROXY, which is often the only way out of a cluster. */
export const createAgent = () =>
  new EnvHttpProxyAgent({ headersTimeout: TIMEOUT_MS, bodyTimeout: TIMEOUT_MS, connections: 32 });

/** A failure that may be gone on the next try. */
export class PassingError extends Error {
  constructor(
    message: string,
    readonly waitMs = 0,
  ) {
    super(message);
  }
}

const CUT = 'the connection was cut';
const TIMED_OUT = 'the server did not answer in time';
const NETWORK_CAUSES: Record<string, string> = {
  ECONNREFUSED: 'the connection was refused',
  ECONNRESET: CUT,
  EPIPE: CUT,
  UND_ERR_SOCKET: CUT,
  UND_ERR_RES_CONTENT_LENGTH_MISMATCH: CUT,
  ENOTFOUND: "the server's name is not known",
  EAI_AGAIN: "the server's name could not be looked up",
  EHOSTUNREACH: 'the server cannot be reached',
  ENETUNREACH: 'the server cannot be reached',
  ETIMEDOUT: TIMED_OUT,
  UND_ERR_CONNECT_TIMEOUT: TIMED_OUT,
  UND_ERR_HEADERS_TIMEOUT: TIMED_OUT,
  UND_ERR_BODY_TIMEOUT: TIMED_OUT,
};

/** Takes only a library error's code, since its message may quote a signed address. */
export function networkError(error: unknown): Error {
  const code = errorCode(error) ?? (error instanceof Error ? error.name : 'unknown');
  const cause = NETWORK_CAUSES[code];
  return cause ? new PassingError(cause) : new Error(`the request failed (${code})`);
}

/** `detail` is the server's own name for the fault, and `advice` follows a refusal. */
export function statusError(status: number, { detail = '', advice = '', retryAfter = '' }): Error {
  const answer = `(HTTP ${status}${detail && ` ${detail}`})`;
  if (status === 401 || status === 403) return new Error(`access is denied ${answer}${advice && `; ${advice}`}`);
  if (status === 404) return new Error(`it is not there ${answer}`);
  if (status !== 408 && status !== 429 && status < 500) return new Error(`the server refused the request ${answer}`);
  return new PassingError(`the server is busy or failing ${answer}`, 1000 * (Number(retryAfter) || 0));
}

/** Tries again after passing errors. Once that has been in vain it tries only once, so that a thousand files fail quickly. */
export function createRetrier() {
  let isDown = false;
  return async <T>(attempt: () => Promise<T>): Promise<T> => {
    for (let tries = 0; ; tries++) {
      try {
        const result = await attempt();
        isDown = false;
        return result;
      } catch (error) {
        if (!(error instanceof PassingError)) throw error;
        const wait = RETRY_WAITS_MS[tries];
        if (wait === undefined) isDown = true;
        if (wait === undefined || isDown) throw error;
        await sleep(Math.min(LONGEST_WAIT_MS, Math.max(error.waitMs, wait * (0.5 + Math.random()))));
      }
    }
  };
}

export const rangeHeader = (start: number, end: number) => `bytes=${start}-${end - 1}`;

export function parseContentRange(header: string | undefined): { start: number; size: number } | undefined {
  const found = /^bytes (\d+)-\d+\/(\d+)$/.exec(header ?? '');
  return found ? { start: Number(found[1]), size: Number(found[2]) } : undefined;
}

/** Undefined, with the rest left unread, if there is more than `limit`. */
export async function readBody(body: AsyncIterable<Uint8Array>, limit: number): Promise<Buffer | undefined> {
  const parts: Uint8Array[] = [];
  let size = 0;
  for await (const part of body) {
    size += part.length;
    if (size > limit) return undefined;
    parts.push(part);
  }
  return Buffer.concat(parts, size);
}

/** A server that ignores `Range` answers with the whole file, which is then held in memory. */
const LARGEST_BODY = 256 * 2 ** 20;
const NO_RANGES = 'the server does not send parts of a file, and this one is over 256 MiB; download it first';

export interface Answer {
  status: number;
  header(name: string): string | undefined;
  bytes: Buffer;
}

/** GET with redirects and retries. A redirect to another origin drops `Authorization`. */
export function createGetter(commonHeaders: Record<string, string>, adviceIfDenied: string) {
  const dispatcher = createAgent().compose(interceptors.redirect({ maxRedirections: 10 }));
  const retry = createRetrier();
  const get = async (url: string, range: string | undefined, expected: number[]): Promise<Answer> => {
    const headers = { 'user-agent': 'tokenloupe', 'accept-encoding': 'identity', ...commonHeaders, range };
    const fail = (error: unknown) => Promise.reject(networkError(error));
    const response: Dispatcher.ResponseData = await request(url, { dispatcher, headers }).catch(fail);
    const header = (name: string) => [response.headers[name]].flat()[0];
    const status = response.statusCode;
    const bytes = await readBody(response.body, LARGEST_BODY + 2 ** 24).catch(fail);
    if (status >= 300 && !expected.includes(status))
      throw statusError(status, { advice: adviceIfDenied, retryAfter: header('retry-after') });
    if (!bytes) throw new Error(NO_RANGES);
    return { status, header, bytes };
  };
  /** An error status that is `expected` is an answer like any other. */
  return (url: string, range?: string, expected: number[] = []) => retry(() => get(url, range, expected));
}

/** The bytes from `start` to `end`, whether the answer holds that part or the whole file. */
export function partOf({ status, header, bytes }: Answer, start: number, end: number): Uint8Array {
  if (status !== 206) return bytes.subarray(start, end);
  if (parseContentRange(header('content-range'))?.start !== start)
    throw new Error('the server sent another part of the file than was asked for');
  return bytes;
}
