import { Check, Copy } from 'lucide-react';
import { useState } from 'react';
import { Button, IconButton } from './controls';

export async function copyText(text: string): Promise<void> {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // Plain HTTP beyond localhost, as on a cluster's head node, has no Clipboard API.
  const supply = (event: ClipboardEvent) => {
    event.clipboardData?.setData('text/plain', text);
    event.preventDefault();
    event.stopPropagation();
  };
  document.addEventListener('copy', supply, { once: true, capture: true });
  document.execCommand('copy');
}

/** `copied` stays true for a moment after each copy, as its confirmation. */
export function useCopy(): { copied: boolean; copy(text: string): void } {
  const [copied, setCopied] = useState(false);
  const copy = async (text: string) => {
    await copyText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1200);
  };
  return { copied, copy };
}

export function CopyButton({ text, label, labelled }: { text(): string; label: string; labelled?: boolean }) {
  const { copied, copy } = useCopy();
  const shared = { icon: copied ? Check : Copy, onClick: () => copy(text()) };
  return labelled ? <Button {...shared}>{label}</Button> : <IconButton {...shared} label={label} />;
}
