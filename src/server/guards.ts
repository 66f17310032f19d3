import { createHash, timingSafeEqual } from 'node:crypto';
import { isIP } from 'node:net';
import { hostname } from 'node:os';
import type { Context, MiddlewareHandler } from 'hono';
import { getCookie, setCookie } from 'hono/cookie';
import { callerProtocol } from '../core/protocols';

export interface Access {
  /** Required on every request. Set whenever the server listens beyond loopback. */
  token?: string;
  /** Names this server may be reached by, besides the ones that are always its own. */
  allowedHosts: string[];
}

const TOKEN_HEADER = 'x-tokenloupe-token';

export function isLoopback(host: string): boolean {
  return host === 'localhost' || host === '::1' || (isIP(host) === 4 && host.startsWith('127.'));
}

/** Refuses in the caller's protocol, so that an SDK shows the reason. */
function refuse(c: Context, status: 401 | 403, message: string) {
  return c.json(callerProtocol(c.req.path).errorBody(status, message), status);
}

/** A foreign name that resolves here is how DNS rebinding reaches a local server. The port is free, for SSH tunnels. */
function isOwnHost(header: string, { token, allowedHosts }: Access): boolean {
  const name = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::\d+)?$/i.exec(header);
  const host = (name?.[1] ?? name?.[2] ?? '').toLowerCase();
  if (isLoopback(host) || allowedHosts.some((allowed) => allowed.toLowerCase() === host)) return true;
  return token !== undefined && (isIP(host) !== 0 || host === hostname().toLowerCase());
}

export function refuseForeignCallers(access: Access): MiddlewareHandler {
  return async (c, next) => {
    const host = c.req.header('host') ?? '';
    if (!isOwnHost(host, access)) {
      return refuse(c, 403, `Host "${host}" is not a name of this server. Start it with --allow-host to add one.`);
    }
    const origin = c.req.header('origin');
    if (origin !== undefined && !(URL.canParse(origin) && new URL(origin).host === host.toLowerCase())) {
      return refuse(c, 403, `Requests from the origin ${origin} are refused.`);
    }
    // Images and forms on other sites send GET without an Origin. Links into the page itself stay allowed.
    const fromElsewhere = /^(cross|same)-site$/.test(c.req.header('sec-fetch-site') ?? '');
    if (fromElsewhere && /^\/(api|proxy)\//.test(c.req.path)) {
      return refuse(c, 403, 'Requests from other sites are refused.');
    }
    return next();
  };
}

const digest = (text: string) => createHash('sha256').update(text).digest();

export function isToken(offered: string | undefined, token: string): boolean {
  return offered !== undefined && timingSafeEqual(digest(offered.replace(/^Bearer /i, '')), digest(token));
}

/** Browsers trade the link's token for a cookie; API clients send it as their key or in its own header. */
export function requireToken(token: string): MiddlewareHandler {
  // Cookies ignore ports, so two servers on one host need different names.
  const cookie = `tokenloupe-${digest(token).toString('hex').slice(0, 8)}`;
  return async (c, next) => {
    const url = new URL(c.req.url);
    if (c.req.method === 'GET' && isToken(url.searchParams.get('token') ?? undefined, token)) {
      setCookie(c, cookie, token, { httpOnly: true, sameSite: 'Lax', path: '/' });
      url.searchParams.delete('token');
      return c.redirect(url.pathname.replace(/^\/+/, '/') + url.search);
    }
    const headers = [TOKEN_HEADER, 'authorization', 'x-api-key'].map((name) => c.req.header(name));
    if ([getCookie(c, cookie), ...headers].some((offered) => isToken(offered, token))) return next();
    return refuse(
      c,
      401,
      'This server needs its access token. Open the link it printed, or send the token as the API key.',
    );
  };
}
