import { expect, test, vi } from 'vitest';
import { createUndo } from './undo';

vi.mock('./missing-code', () => ({}));

test('the newest is undone first and only once, and a failure stays on offer', async () => {
  const undo = createUndo();
  const newer = vi.fn();
  undo.offer('Older.', () => Promise.reject(new Error('No answer.')));
  undo.offer('Newer.', newer);
  await Promise.all([undo.undoLast(), undo.undoLast()]);
  expect(newer).toHaveBeenCalledOnce();
  await undo.undoLast();
  expect(undo.store.getState()).toMatchObject({ offers: [{ text: 'Older.' }], problem: 'No answer.' });
});
