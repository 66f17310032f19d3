import { useMutation } from '@tanstack/react-query';
import { useEffect, useState } from 'react';
import { useCommands } from '../../components/commands/handlers';
import type { NamedFile } from '../../data/reader.worker';
import { openFiles } from '../../data/runs';
import { Button } from '../../ui/controls';
import { EmptyState, Notice } from '../../ui/feedback';
import { pickFiles } from '../../ui/files';

async function filesIn(entry: FileSystemEntry): Promise<NamedFile[]> {
  if (entry.isFile) {
    const blob = await new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
    return [{ path: entry.fullPath.slice(1), blob }];
  }
  const folder = (entry as FileSystemDirectoryEntry).createReader();
  const files: NamedFile[][] = [];
  // Each read gives only a batch of the entries.
  for (;;) {
    const batch = await new Promise<FileSystemEntry[]>((resolve, reject) => folder.readEntries(resolve, reject));
    if (!batch.length) return files.flat();
    files.push(...(await Promise.all(batch.filter(({ name }) => !name.startsWith('.')).map(filesIn))));
  }
}

const named = (file: File): NamedFile => ({ path: file.webkitRelativePath || file.name, blob: file });

async function droppedFiles({ items }: DataTransfer): Promise<NamedFile[]> {
  // The items are readable only until the event handler returns, so take them all before waiting.
  const found = [...items].map((item) => {
    const entry = item.webkitGetAsEntry();
    const file = item.getAsFile();
    return entry?.isDirectory ? filesIn(entry) : file ? [named(file)] : [];
  });
  return (await Promise.all(found)).flat();
}

/** Opens files and folders dropped anywhere on the page, or picked by command. */
export function FileDrop() {
  const [dragging, setDragging] = useState(false);
  const {
    mutate: open,
    error,
    reset,
  } = useMutation({ mutationFn: async (files: Promise<NamedFile[]>) => openFiles(await files) });
  const pick = (folder: boolean) => open(pickFiles({ multiple: true, folder }).then((files) => files.map(named)));
  useCommands({ openFiles: () => pick(false), openFolder: () => pick(true) });

  useEffect(() => {
    const listening = new AbortController();
    const on = (
      type: 'dragover' | 'dragleave' | 'drop',
      handle: (event: DragEvent, transfer: DataTransfer) => void,
    ) => {
      const listener = (event: DragEvent) => {
        if (!event.dataTransfer?.types.includes('Files')) return;
        event.preventDefault();
        handle(event, event.dataTransfer);
      };
      addEventListener(type, listener, { signal: listening.signal });
    };
    on('dragover', () => setDragging(true));
    on('dragleave', (event) => setDragging(event.relatedTarget !== null));
    on('drop', (_event, transfer) => {
      setDragging(false);
      open(droppedFiles(transfer));
    });
    return () => listening.abort();
  }, [open]);

  return (
    <>
      {error && (
        <Notice tone="error" actions={<Button onClick={reset}>Dismiss</Button>}>
          The files could not be opened: {error.message}
        </Notice>
      )}
      {dragging && (
        <div className="drop-target">
          <EmptyState title="Drop to open">
            Trace files or a run folder. They are read in this browser and sent nowhere.
          </EmptyState>
        </div>
      )}
    </>
  );
}
