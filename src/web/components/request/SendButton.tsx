import { Square } from 'lucide-react';
import { Button } from '../../ui/controls';
import { useCommands } from '../commands/handlers';
import { tooltipOf } from '../commands/table';

interface Props {
  label: string;
  /** False while there is nothing that could be sent. */
  send: (() => void) | false;
  /** Given while a call is in flight. */
  stop: (() => void) | undefined;
}

/** Turns into Stop, and offers both as commands. */
export function SendButton({ label, send, stop }: Props) {
  useCommands({ send: !stop && send, stop });
  return stop ? (
    <Button once icon={Square} title={tooltipOf('stop')} onClick={stop}>
      Stop
    </Button>
  ) : (
    <Button look="primary" title={tooltipOf('send')} disabled={!send} onClick={send || undefined}>
      {label}
    </Button>
  );
}
