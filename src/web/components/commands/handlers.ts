import { useLayoutEffect } from 'react';
import { useLatest } from '../../ui/hooks';
import { COMMAND_LIST, type CommandId } from './table';

/** A command with no handler, or a false one, is not available just now. */
type Handlers = Partial<Record<CommandId, (() => unknown) | false | undefined>>;

const mounted = new Set<{ current: Handlers }>();

/** Offers commands for as long as the calling component is on screen. */
export function useCommands(handlers: Handlers): void {
  const latest = useLatest(handlers);
  useLayoutEffect(() => {
    mounted.add(latest);
    return () => void mounted.delete(latest);
  }, [latest]);
}

export function handlerOf(id: CommandId): (() => unknown) | undefined {
  return [...mounted].map(({ current }) => current[id]).findLast((handler) => handler) || undefined;
}

export const runCommand = (id: CommandId) => void handlerOf(id)?.();

const TYPING = 'input:not([type=checkbox]), textarea, select, .monaco-editor';
const MODAL = '[role=dialog], [role=menu]';
const OWNS_ARROWS =
  '[role=tablist], [role=separator], .position-plot, .scroll:not(.token-scroller, .comparison, [role=grid]), .code-block';
/** Left and right still move through the tokens of the rollout that was just picked. */
const OWNS_VERTICAL_ARROWS = '[role=grid]';

export function handleKey(event: KeyboardEvent): void {
  const within = (selector: string) => event.target instanceof Element && event.target.closest(selector) !== null;
  // Ctrl and Alt together are how AltGr reports itself, and many layouts need it for brackets.
  const mod = (event.ctrlKey && !event.altKey) || event.metaKey;
  const named = event.key.length > 1;
  if (event.isComposing || within(MODAL) || (named && event.altKey)) return;
  const isOwned = within(OWNS_ARROWS) || (!/Left|Right/.test(event.key) && within(OWNS_VERTICAL_ARROWS));
  if (!mod && (within(TYPING) || (named && event.key !== 'Escape' && isOwned))) return;
  // On most keyboards + is the shifted =.
  const key = `${mod ? 'Mod+' : ''}${named && event.shiftKey ? 'Shift+' : ''}${event.key === '=' ? '+' : event.key}`;
  // Of two commands that share a key, the later one wins while it is available.
  const id = COMMAND_LIST.findLast(([each, command]) => command.key === key && handlerOf(each))?.[0];
  const handler = id && handlerOf(id);
  if (!handler) return;
  event.preventDefault();
  event.stopPropagation();
  handler();
}
