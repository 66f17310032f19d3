import { expect, test } from 'vitest';
import { carriedParams, formatUrl, listingParams, NO_SELECTION, parseUrl, urlOf } from './url-schema';

const RELEASED = [
  ['/', { params: {} }],
  ['/playground?node=none', { page: 'playground', params: { node: 'none' } }],
  ['/trace/?run=a', { page: 'trace', params: { run: 'a' } }],
  [
    '/trace/r0%2F1%20%E2%9C%93%3F?run=run-1&branch=0&node=2&offset=0&from=7&view=wire&frame=3&colour=weight%3Arl&find=a+%26+b',
    {
      page: 'trace',
      traceId: 'r0/1 ✓?',
      params: {
        run: 'run-1',
        branch: 0,
        node: 2,
        offset: 0,
        from: 7,
        view: 'wire',
        frame: 3,
        colour: 'weight:rl',
        find: 'a & b',
      },
    },
  ],
  [
    '/trace/a?view=diff&against=b&againstRun=c&againstBranch=1',
    { page: 'trace', traceId: 'a', params: { view: 'diff', against: 'b', againstRun: 'c', againstBranch: 1 } },
  ],
  [
    '/runs?sort=-metrics.a-b&flat=1&filter=reward%3C1&group=0&metrics=a%2Cb&charts=hidden',
    {
      page: 'runs',
      params: {
        sort: { column: 'metrics.a-b', descending: true },
        flat: true,
        filter: 'reward<1',
        group: '0',
        metrics: 'a,b',
        charts: 'hidden',
      },
    },
  ],
  [
    '/runs?show=tasks&taskSort=task&search=%23151645+198',
    { page: 'runs', params: { show: 'tasks', taskSort: { column: 'task', descending: false }, search: '#151645 198' } },
  ],
  ['/compare?id=x&column=none', { page: 'compare', params: { id: 'x', column: 'none' } }],
  [
    '/compare?setup=%7B%22samples%22%3A4%7D&column=0',
    { page: 'compare', params: { setup: '{"samples":4}', column: 0 } },
  ],
];

test.each(RELEASED)('the released link %s is read, and written back the same', (link, parsed) => {
  expect(parseUrl(link)).toEqual(parsed);
  expect(formatUrl(parsed)).toBe(link);
});

test('what does not fit is left out, and the rest is kept', () => {
  const { params } = parseUrl('/runs?column=-1&againstBranch=1.5&view=nope&filter=&sort=&toString=1&run=a&run=b&flat');
  expect(params).toStrictEqual({ run: 'a', flat: true });
  expect(parseUrl('/elsewhere').page).toBeUndefined();
});

test('a misspelt place is not taken for an absent one', () => {
  const url = parseUrl('/trace/a?node=-1&offset=1.5&from=');
  expect(url.params).toStrictEqual({ node: Number.NaN, offset: Number.NaN });
  expect(parseUrl(formatUrl(url))).toEqual(url);
});

test('a trace id typed without escapes is read as it is', () => {
  expect(parseUrl('/trace/100%').traceId).toBe('100%');
  expect(parseUrl('/trace/a/b').traceId).toBe('a/b');
});

test('the listing and the display carry over, and the selection does not', () => {
  const { params } = parseUrl(
    '/trace/a?run=r&flat=1&view=wire&find=x&branch=1&node=2&offset=3&from=4&frame=5&against=b',
  );
  expect(urlOf('runs', listingParams(params))).toBe('/runs?run=r&flat=1');
  expect(urlOf('trace', carriedParams(params))).toBe('/trace/?run=r&flat=1&view=wire&find=x');
  expect(urlOf('trace', { ...params, ...NO_SELECTION, flat: false, find: '' })).toBe(
    '/trace/?run=r&view=wire&against=b',
  );
});
