import { findBrowser } from '../../scripts/programs.js';

export const launchOptions = {
  executablePath: findBrowser(),
  args: ['--disable-background-networking', '--disable-component-update', '--disable-quic'],
};
