import { create } from 'zustand';

export type ThemeChoice = 'system' | 'light' | 'dark';

const root = document.documentElement;
const systemIsDark = matchMedia('(prefers-color-scheme: dark)');

function stateFor(saved: string | undefined): { choice: ThemeChoice; dark: boolean } {
  const choice = saved === 'light' || saved === 'dark' ? saved : 'system';
  return { choice, dark: choice === 'dark' || (choice === 'system' && systemIsDark.matches) };
}

/** CSS follows the theme by itself; canvas and Monaco watch `dark`. */
export const useTheme = create(() => stateFor(root.dataset.theme));

systemIsDark.addEventListener('change', () => useTheme.setState(stateFor(root.dataset.theme)));

export function chooseTheme(choice: ThemeChoice): void {
  root.dataset.theme = choice;
  useTheme.setState(stateFor(choice));
  try {
    localStorage.setItem('tokenloupe.theme', choice);
  } catch {
    // Storage is blocked; the choice lasts for this visit.
  }
}

const resolved = new Map<string, string>();

/** A design token as `#rrggbb`, for drawing that CSS cannot reach. */
export function themeColour(name: string): string {
  const key = `${name} ${useTheme.getState().dark}`;
  let colour = resolved.get(key);
  if (!colour) {
    const probe = document.body.appendChild(document.createElement('i'));
    probe.style.color = `var(--${name})`;
    const channels = getComputedStyle(probe).color.match(/\d+/g)?.slice(0, 3) ?? [];
    probe.remove();
    colour = `#${channels.map((channel) => Number(channel).toString(16).padStart(2, '0')).join('')}`;
    resolved.set(key, colour);
  }
  return colour;
}
