// Builds the start of every exported HTML file: the page in `src/web/app/exported`, with its code and styles inside it.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import react from '@vitejs/plugin-react';
import { build, type Plugin } from 'vite';

/** Every browser that runs the page reads WOFF2. */
const withoutOldFonts: Plugin = {
  name: 'without-old-fonts',
  enforce: 'pre',
  transform: { filter: { id: /@fontsource.*\.css$/ }, handler: (css) => css.replace(/, url\([^)]*\.woff\)[^;]*/g, '') },
};

/** The code is stored compressed, at a third of its size. The policy lets it run by its hash, and nothing else. */
const LOADER = `const packed = Uint8Array.from(atob(document.getElementById('viewer').text), (c) => c.charCodeAt(0));
const text = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream('gzip'))).text();
document.head.append(Object.assign(document.createElement('script'), { type: 'module', text }));`;

export async function buildExportViewer(): Promise<string> {
  const built = await build({
    configFile: false,
    publicDir: false,
    logLevel: 'warn',
    plugins: [react(), withoutOldFonts],
    // The development server asks for it too.
    define: { 'process.env.NODE_ENV': '"production"' },
    oxc: { jsx: { development: false } },
    build: {
      write: false,
      assetsInlineLimit: Infinity,
      cssCodeSplit: false,
      modulePreload: false,
      license: { fileName: 'LICENSES.md' },
      chunkSizeWarningLimit: 1000,
      rolldownOptions: { input: 'src/web/app/exported/main.tsx', output: { codeSplitting: false } },
    },
  });
  const files = 'output' in built ? built.output : [];
  const [script, styles, licenses] = ['.js', '.css', '.md'].map((ending) => {
    const file = files.find(({ fileName }) => fileName.endsWith(ending));
    return file?.type === 'chunk' ? file.code : file?.source.toString();
  });
  if (files.length !== 3 || !script || !styles || !licenses)
    throw new Error(`The exported page must be one script and one style sheet, not ${files.map((f) => f.fileName)}.`);

  const code = `${script}\n${licenses.replace(/\r/g, '').replace(/^/gm, '// ')}`;
  const scripts = [readFileSync('public/theme.js', 'utf8').replaceAll('\r', ''), LOADER, code];
  const hashes = scripts.map((script) => `'sha256-${createHash('sha256').update(script).digest('base64')}'`);
  const policy = [
    "default-src 'none'",
    `script-src ${hashes.join(' ')}`,
    "style-src 'unsafe-inline'",
    'font-src data:',
    'img-src data:',
    "base-uri 'none'",
    "form-action 'none'",
  ];
  return `<!doctype html>
<html lang="en" data-exported>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.join('; ')}">
<meta http-equiv="x-dns-prefetch-control" content="off">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Tokenloupe</title>
<link rel="icon" href="data:image/svg+xml;base64,${readFileSync('public/icon.svg', 'base64')}">
<script>${scripts[0]}</script>
<style>${styles}</style>
<div id="root"></div>
<noscript>This file shows rollouts with JavaScript. Save it, and open it in a browser.</noscript>
<script type="application/gzip" id="viewer">${gzipSync(code, { level: 9 }).toString('base64')}</script>
<script type="module">${LOADER}</script>
`;
}
