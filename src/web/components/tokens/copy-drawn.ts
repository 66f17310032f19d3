/**
 * Makes the browser's own copy give text, not the glyphs that stand for it.
 * An element that draws text with glyphs holds that text in `data-text`.
 */
export function copyDrawnText(event: ClipboardEvent): void {
  const selection = getSelection();
  if (!selection || selection.isCollapsed || document.activeElement?.matches('input, textarea')) return;
  const range = selection.getRangeAt(0);
  const holder = range.commonAncestorContainer;
  const within = (holder instanceof Element ? holder : holder.parentElement)?.closest<HTMLElement>('[data-text]');
  const copy = range.cloneContents();
  if (!within && !copy.querySelector('[data-text], .token')) return;

  for (const element of copy.querySelectorAll(
    '.gap, .copy-note, .token-stretch > button, .span-heading, .visually-hidden',
  ))
    element.remove();
  // A selection that ends at a token's edge holds an empty copy of it.
  for (const element of copy.querySelectorAll<HTMLElement>('[data-text]'))
    element.replaceWith(element.textContent ? (element.dataset.text ?? '') : '');
  for (const element of copy.querySelectorAll('td, th, dt')) if (element.nextSibling) element.append('\t');
  for (const element of copy.querySelectorAll('p, tr, dd, li, header, h2, h3, .fork-side'))
    if (element.nextSibling) element.append('\n');
  event.clipboardData?.setData('text/plain', within?.dataset.text ?? copy.textContent ?? '');
  event.preventDefault();
}
