import { ChevronDown, ChevronUp } from 'lucide-react';
import { type KeyboardEvent, useEffect, useRef } from 'react';
import { integer } from '../../../core/support/words';
import { setParams, useParam } from '../../data/url';
import { IconButton, TextInput } from '../../ui/controls';
import { useCommands } from '../commands/handlers';

interface FindBoxProps {
  placeholder: string;
  /** Where each match starts, ascending, in whatever unit `cursor` is. */
  matches: number[];
  /** There are more matches than are listed. */
  capped?: boolean;
  /** Some tokens have no text to look in. */
  undecoded?: boolean;
  cursor: number | undefined;
  onGo(match: number): void;
}

/** A match can lie in another view, whose box then takes over the keyboard. */
let isHandingOver = false;
export function handOverFind(): void {
  isHandingOver = true;
}

/** The browser's own find sees only what is mounted, so each virtualised view has this one. */
export function FindBox({ placeholder, matches, capped, undecoded, cursor = -1, onGo }: FindBoxProps) {
  const query = useParam('find') ?? '';
  const input = useRef<HTMLInputElement>(null);
  useCommands({ find: () => input.current?.select() });
  useEffect(() => {
    if (isHandingOver) input.current?.focus();
    isHandingOver = false;
  }, []);
  const step = (direction: 1 | -1) => {
    const found =
      direction > 0 ? matches.findIndex((start) => start > cursor) : matches.findLastIndex((start) => start < cursor);
    if (matches.length) onGo(found >= 0 ? found : direction > 0 ? 0 : matches.length - 1);
  };
  const onKeyDown = (event: KeyboardEvent<HTMLInputElement>) => {
    if (event.key === 'Enter') step(event.shiftKey ? -1 : 1);
    if (event.key === 'Escape') event.currentTarget.blur();
  };
  const current = matches.indexOf(cursor) + 1;
  const total = `${integer(matches.length)}${capped ? '+' : ''}`;
  return (
    <search className="find-box">
      <TextInput
        ref={input}
        aria-label="Find"
        placeholder={placeholder}
        value={query}
        onChange={(find) => setParams({ find }, 'replace')}
        onKeyDown={onKeyDown}
      />
      {query && (
        <>
          <output className="muted">
            {!matches.length ? 'no match' : current ? `${integer(current)} of ${total}` : `${total} found`}
            {undecoded && ' (ids not decoded)'}
          </output>
          <IconButton icon={ChevronUp} label="Previous match" disabled={!matches.length} onClick={() => step(-1)} />
          <IconButton icon={ChevronDown} label="Next match" disabled={!matches.length} onClick={() => step(1)} />
        </>
      )}
    </search>
  );
}
