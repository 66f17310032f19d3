import { Check, Copy } from 'lucide-react';
import { type TokenRange, textOf } from '../../../core/text/sequence-text';
import { UNKNOWN_ID } from '../../../core/trace/node';
import { useCopy } from '../../ui/clipboard';
import { IconButton } from '../../ui/controls';
import { Menu } from '../../ui/Menu';
import { useCommands } from '../commands/handlers';
import { keyLabel } from '../commands/table';
import type { TraceViewProps } from '../trace/view-props';

export function CopyMenu({ selection: { sequence, range, span }, vocabulary }: TraceViewProps) {
  const { copied, copy } = useCopy();
  const isDecodable = vocabulary !== undefined || sequence.spans.some(({ node }) => node.pieces);
  const asText = (tokens: TokenRange) => copy(textOf(sequence, tokens, vocabulary));
  const asIds = ({ start, end }: TokenRange) =>
    copy(`[${Array.from(sequence.tokenIds(start, end), (id) => (id === UNKNOWN_ID ? 'null' : id)).join(', ')}]`);
  useCommands({ copyText: range && isDecodable && (() => asText(range)), copyIds: range && (() => asIds(range)) });

  const scopes = { Selection: range, Message: span, Branch: { start: 0, end: sequence.length } };
  const items = Object.entries(scopes).flatMap(([scope, tokens]) => {
    const hint = (id: 'copyText' | 'copyIds') => scope === 'Selection' && <kbd>{keyLabel(id)}</kbd>;
    return [
      {
        label: `${scope} as text`,
        hint: hint('copyText'),
        disabled: !tokens || !isDecodable,
        run: () => tokens && asText(tokens),
      },
      { label: `${scope} as ids`, hint: hint('copyIds'), disabled: !tokens, run: () => tokens && asIds(tokens) },
    ];
  });
  return <Menu trigger={<IconButton icon={copied ? Check : Copy} label="Copy tokens" />} items={items} />;
}
