import { useMutation } from '@tanstack/react-query';
import { useEffect, useState } from 'react';
import { isJinjaName } from '../../../core/template/file-names';
import { useCommands } from '../../components/commands/handlers';
import { useSlots } from '../../components/slots';
import { type DroppedRun, runsOfDrop, runsOfFiles } from '../../data/dropped-files';
import { openDroppedRuns } from '../../data/runs';
import { areTokenizerFiles, dropTokenizerFiles } from '../../data/tokenizers';
import { usePage } from '../../data/url';
import { Button } from '../../ui/controls';
import { EmptyState, Notice } from '../../ui/feedback';
import { pickFiles } from '../../ui/files';

/** Opens files and folders dropped anywhere on the page, or picked by command. */
export function FileDrop() {
  const [dragging, setDragging] = useState(false);
  const { openTemplates } = useSlots();
  const wantsTemplates = usePage() === 'template';
  const {
    mutate: open,
    error,
    reset,
  } = useMutation({
    mutationFn: async ({ runs, files }: { runs: DroppedRun[]; files: File[] }) => {
      if (wantsTemplates || (files.length && files.every(({ name }) => isJinjaName(name)))) await openTemplates(runs);
      else await (areTokenizerFiles(files) ? dropTokenizerFiles(files) : openDroppedRuns(runs));
    },
    networkMode: 'always',
  });
  const [gotNothing, setGotNothing] = useState(false);
  const pick = async (folder: boolean) => {
    const files = await pickFiles({ multiple: true, folder });
    // Browsers answer for an empty folder as they do for Cancel.
    setGotNothing(folder && !files.length);
    open({ runs: runsOfFiles(files), files: folder ? [] : files });
  };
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
      const runs = runsOfDrop(transfer);
      setGotNothing(!runs.length);
      open({ runs, files: [...transfer.files] });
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
      {gotNothing && (
        <Notice tone="info" actions={<Button onClick={() => setGotNothing(false)}>Dismiss</Button>}>
          Nothing was opened: the folder is empty, or none was chosen.
        </Notice>
      )}
      {dragging && (
        <div className="drop-target">
          <EmptyState title="Drop to open">
            {wantsTemplates
              ? 'A model’s folder, a .jinja file or a tokenizer.'
              : 'Trace files, a run folder or a tokenizer.'}{' '}
            They are read in this browser and sent nowhere.
          </EmptyState>
        </div>
      )}
    </>
  );
}
