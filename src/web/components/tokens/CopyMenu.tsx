import { Check, Copy, X } from 'lucide-react';
import { useEffect } from 'react';
import { create } from 'zustand';
import { count, integer } from '../../../core/support/words';
import { type RangeText, textOfRange } from '../../../core/text/exact-text';
import type { TokenRange } from '../../../core/text/sequence-text';
import { UNKNOWN_ID } from '../../../core/trace/node';
import { copyText, useCopy } from '../../ui/clipboard';
import { Button, IconButton } from '../../ui/controls';
import { Notice } from '../../ui/feedback';
import { useLatest } from '../../ui/hooks';
import { Menu } from '../../ui/Menu';
import { useCommands } from '../commands/handlers';
import { keyLabel } from '../commands/table';
import type { TraceViewProps } from '../trace/view-props';

/** A copy that was not made, because some of its tokens have no text. */
const useRefusal = create<{ refused?: RangeText & { tokens: number; ids: string } }>(() => ({}));
const clearRefusal = () => useRefusal.setState({ refused: undefined });

/** Whether Ctrl+C is meant for something other than the tokens. Find keeps the focus while it selects them. */
function isOtherCopy(): boolean {
  const focused = document.activeElement;
  if (focused instanceof HTMLInputElement && focused.closest('.find-box'))
    return focused.selectionStart !== focused.selectionEnd;
  return (
    Boolean(focused?.closest('input:not([type=checkbox]), textarea, .monaco-editor, [role=dialog]')) ||
    Boolean(getSelection()?.toString())
  );
}

export function CopyMenu({ selection: { sequence, range, span }, vocabulary }: TraceViewProps) {
  const { copied, copy } = useCopy();
  const idsOf = ({ start, end }: TokenRange) =>
    `[${Array.from(sequence.tokenIds(start, end), (id) => (id === UNKNOWN_ID ? 'null' : id)).join(', ')}]`;
  const asIds = (tokens: TokenRange) => copy(idsOf(tokens));
  const asText = (tokens: TokenRange, write = copy) => {
    const found = textOfRange(sequence, tokens, vocabulary);
    if (found.undecoded || found.broken)
      return useRefusal.setState({ refused: { ...found, tokens: tokens.end - tokens.start, ids: idsOf(tokens) } });
    clearRefusal();
    write(found.text);
  };
  useCommands({ copyText: range && (() => asText(range)), copyIds: range && (() => asIds(range)) });

  const onCopy = useLatest((event: ClipboardEvent) => {
    if (!range || isOtherCopy()) return;
    event.preventDefault();
    asText(range, (text) => event.clipboardData?.setData('text/plain', text));
  });
  useEffect(() => {
    const listener = (event: ClipboardEvent) => onCopy.current(event);
    document.addEventListener('copy', listener);
    return () => document.removeEventListener('copy', listener);
  }, [onCopy]);
  // A refusal holds for one selection and one tokenizer.
  useEffect(() => clearRefusal, [range, vocabulary]);

  const scopes = { Selection: range, Message: span, Branch: { start: 0, end: sequence.length } };
  const items = Object.entries(scopes).flatMap(([scope, tokens]) => {
    const hint = (id: 'copyText' | 'copyIds') => scope === 'Selection' && <kbd>{keyLabel(id)}</kbd>;
    return [
      {
        label: `${scope} as text`,
        hint: hint('copyText'),
        disabled: !tokens,
        run: () => tokens && asText(tokens),
      },
      { label: `${scope} as ids`, hint: hint('copyIds'), disabled: !tokens, run: () => tokens && asIds(tokens) },
    ];
  });
  return <Menu trigger={<IconButton icon={copied ? Check : Copy} label="Copy tokens" />} items={items} />;
}

/** Says why text was not copied, and offers what can be. */
export function CopyRefusal() {
  const { refused } = useRefusal();
  if (!refused) return null;
  const { text, ids, tokens, undecoded, broken } = refused;
  const offer = (label: string, content: string) => (
    <Button onClick={() => copyText(content).then(clearRefusal)}>{label}</Button>
  );
  const causes = [undecoded && 'no loaded tokenizer decodes them', broken && 'their bytes make no whole character'];
  return (
    <Notice
      tone="warning"
      actions={
        <>
          {offer('Copy the ids', ids)}
          {text && offer('Copy the rest', text)}
          <IconButton icon={X} label="Dismiss" onClick={clearRefusal} />
        </>
      }
    >
      Nothing was copied. There is no text for {integer(undecoded + broken)} of {count(tokens, 'token')}:{' '}
      {causes.filter(Boolean).join(', or ')}.
    </Notice>
  );
}
