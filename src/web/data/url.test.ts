import { afterEach, expect, test, vi } from 'vitest';

/** Loads the module into a browser that has only a history, whose entries it returns. */
async function loadPage(first, { isServed = true } = {}) {
  vi.resetModules();
  vi.useFakeTimers();
  vi.advanceTimersByTime(1000);
  const entries = [first];
  const events = new EventTarget();
  const here = () => new URL(entries.at(-1), 'http://app/');
  const replaceState = vi.fn((_state, _title, href) => entries.splice(-1, 1, href));
  vi.doMock('./environment', () => ({ hasServer: isServed }));
  vi.stubGlobal('location', new Proxy({}, { get: (_target, part) => here()[part] }));
  vi.stubGlobal('history', { replaceState, pushState: (_state, _title, href) => entries.push(href) });
  vi.stubGlobal('addEventListener', events.addEventListener.bind(events));
  const back = () => {
    entries.pop();
    events.dispatchEvent(new Event('popstate'));
  };
  return { ...(await import('./url')), entries, replaceState, back };
}

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllGlobals();
});

test('a change adds one entry, the same change again adds none, and Back undoes it', async () => {
  const { setParams, currentUrl, entries, back } = await loadPage('/runs?run=a');
  setParams({ filter: 'step>3' });
  setParams({ filter: 'step>3' });
  expect(entries).toEqual(['/runs?run=a', '/runs?run=a&filter=step%3E3']);
  back();
  expect(currentUrl().params).toEqual({ run: 'a' });
});

test('a held key moves the page at once, and the history a few times a second', async () => {
  const { setParams, currentUrl, entries, replaceState } = await loadPage('/trace/t');
  for (let offset = 0; offset < 100; offset++) {
    setParams({ offset }, 'replace');
    expect(currentUrl().params.offset).toBe(offset);
    vi.advanceTimersByTime(10);
  }
  vi.runAllTimers();
  expect(entries).toEqual(['/trace/t?offset=99']);
  expect(replaceState.mock.calls.length).toBeLessThan(12);
});

test('a write that is still waiting goes to its own entry, or nowhere after Back', async () => {
  const { setParams, navigate, entries, back } = await loadPage('/trace/t');
  for (const offset of [6, 5, 4, 3, 2]) setParams({ offset }, 'replace');
  expect(entries).toEqual(['/trace/t?offset=3']);
  navigate('/runs');
  expect(entries).toEqual(['/trace/t?offset=2', '/runs']);
  setParams({ filter: 'x' }, 'replace');
  back();
  vi.runAllTimers();
  expect(entries).toEqual(['/trace/t?offset=2']);
});

test('on a static host the URL is in the fragment', async () => {
  const { setParams, currentUrl, entries } = await loadPage('/site/#/trace/t?node=2', { isServed: false });
  expect(currentUrl()).toEqual({ page: 'trace', traceId: 't', params: { node: 2 } });
  setParams({ offset: 3 });
  expect(entries.at(-1)).toBe('#/trace/t?node=2&offset=3');
});

test('the next rollout keeps the view and the sort, as the same object, and drops the selection', async () => {
  const { navigate, traceUrl, currentUrl } = await loadPage('/trace/t?run=a&sort=-reward&view=forks&node=2');
  const { sort } = currentUrl().params;
  navigate(traceUrl('a', 'u/1'));
  expect(currentUrl()).toEqual({ page: 'trace', traceId: 'u/1', params: { run: 'a', sort, view: 'forks' } });
  expect(currentUrl().params.sort).toBe(sort);
});
