import { button, expect, test, tokenPane } from './support/test';

test('a divider is dragged and keyed, closes its pane, and is reset by a double click', async ({ page, example }) => {
  await page.setViewportSize({ width: 1280, height: 720 });
  await page.goto(example);
  await expect(tokenPane(page)).toContainText('travel');
  const divider = page.getByRole('separator', { name: 'Resize the left pane' });
  const expectAt = (x) => expect.poll(async () => (await divider.boundingBox()).x).toBe(x);
  async function dragTo(x) {
    await divider.hover();
    await page.mouse.down();
    await page.mouse.move(x, 300, { steps: 2 });
    await page.mouse.up();
  }

  await dragTo(400);
  await expectAt(400);
  await divider.press('ArrowLeft');
  await expectAt(376);
  await dragTo(1270);
  await expectAt(896);
  await divider.dblclick();
  await expectAt(260);
  await dragTo(150);
  await expectAt(200);
  await dragTo(40);
  await button(page, 'Open the left pane').click();
  await expectAt(200);

  const graph = page.getByRole('separator', { name: 'Resize the graph' });
  await graph.press('Enter');
  await expect(graph).toHaveAttribute('aria-valuetext', 'closed');
  await graph.press('ArrowDown');
  await expect(page.locator('.lane-label').first()).toBeInViewport();

  await page.setViewportSize({ width: 860, height: 720 });
  await expect(button(page, 'Open the left pane')).toBeVisible();
  const details = page.getByRole('separator', { name: 'Resize the details' });
  await expect(details).toHaveAttribute('aria-orientation', 'horizontal');
  await page.setViewportSize({ width: 1280, height: 720 });
  await expectAt(260);
});
