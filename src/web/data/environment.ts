/** False on a static host, where there are only the examples, dropped files and the recorded endpoint. */
export const hasServer = document.querySelector('base[data-served]') !== null;

/** True in an exported HTML file, which may load nothing. */
export const isExported = document.documentElement.hasAttribute('data-exported');

/** Resolves a path against the page's own folder, which on a static host may be below the root. */
export const pageUrl = (path: string) => new URL(path, document.baseURI).href;
