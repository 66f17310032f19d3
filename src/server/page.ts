import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { serveStatic } from '@hono/node-server/serve-static';
import { Hono } from 'hono';
import { compress } from 'hono/compress';

// Other hosts are allowed only for images, which the page loads on a click. Monaco needs inline styles.
const CONTENT_POLICY = [
  "default-src 'self'",
  "style-src 'self' 'unsafe-inline'",
  "font-src 'self' data:",
  'img-src * data: blob:',
  "object-src 'none'",
  "base-uri 'self'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join('; ');

/** The built page uses relative paths so that it works on a static host. This tells it that it has a server. */
const markAsServed = (html: string) => html.replace('<head>', '<head><base href="/" data-served>');

export function pageRoutes(webRoot: string) {
  const app = new Hono();
  app.use(compress());
  app.use(async (c, next) => {
    await next();
    const isHashed = c.req.path.startsWith('/assets/') && c.res.ok;
    c.header('cache-control', isHashed ? 'public, max-age=31536000, immutable' : 'no-cache');
    c.header('content-security-policy', CONTENT_POLICY);
    c.header('referrer-policy', 'no-referrer');
    c.header('x-content-type-options', 'nosniff');
  });
  for (const path of ['/', '/index.html', '/runs', '/trace/*', '/playground', '/compare', '/template', '/manual']) {
    app.get(path, async (c) => c.html(markAsServed(await readFile(join(webRoot, 'index.html'), 'utf8'))));
  }
  return app.get('*', serveStatic({ root: webRoot, precompressed: true }));
}
