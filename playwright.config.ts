import { defineConfig } from '@playwright/test';
import { launchOptions } from './e2e/support/browser';

export default defineConfig({
  forbidOnly: true,
  workers: 2,
  timeout: 90_000,
  expect: { timeout: 20_000 },
  reporter: 'list',
  use: {
    launchOptions,
    actionTimeout: 30_000,
    viewport: { width: 1280, height: 720 },
    permissions: ['clipboard-read', 'clipboard-write'],
  },
  projects: [
    { name: 'app', testDir: 'e2e', testIgnore: 'real/**' },
    { name: 'real', testDir: 'e2e/real' },
  ],
});
