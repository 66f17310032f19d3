import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { count } from '../../../core/support/words';
import { templateNoteOf } from '../../../core/template/recognise';
import { isHubId } from '../../../core/tokenizer/status';
import type { Vocabulary } from '../../../core/tokenizer/vocabulary';
import { hasServer } from '../../data/environment';
import { BUNDLED, IDS_ONLY } from '../../data/tokenizer-choices';
import { chooseTokenizer, chooseTokenizerFiles, type Tokenizer } from '../../data/tokenizers';
import { Button, Field, TextInput } from '../../ui/controls';
import { Dialog } from '../../ui/Dialog';
import { pickFiles } from '../../ui/files';
import { Facts } from '../../ui/layout';

function describeTemplate(vocabulary: Vocabulary): string {
  const { profile, problem } = templateNoteOf(vocabulary);
  return profile?.name ?? (problem ? `not used (${problem})` : 'none, so the checks go by its markers');
}

export default function TokenizerDialog({ tokenizer, onClose }: { tokenizer: Tokenizer; onClose(): void }) {
  const { wanted, status, vocabulary } = tokenizer;
  const [hubId, setHubId] = useState('');
  const choose = (choice: string | undefined) => {
    chooseTokenizer(tokenizer, choice);
    onClose();
  };
  const upload = useMutation({
    mutationFn: async () => {
      const files = await pickFiles({ accept: '.json,.jinja,.model,.tiktoken', multiple: true });
      if (!files.length) return;
      await chooseTokenizerFiles(tokenizer, files);
      onClose();
    },
  });
  return (
    <Dialog title="Tokenizer" onClose={onClose}>
      <Facts
        facts={[
          ['Model named', wanted || 'none'],
          [
            'In use',
            status?.state === 'ready' && vocabulary ? `${status.name}, ${count(vocabulary.size, 'id')}` : 'none',
          ],
          ['Found in', status?.state === 'ready' && status.source],
          ['Chat template', vocabulary && describeTemplate(vocabulary)],
        ]}
      />
      {hasServer && (
        <form
          className="row"
          style={{ alignItems: 'end' }}
          onSubmit={(event) => {
            event.preventDefault();
            choose(hubId.trim());
          }}
        >
          <Field label="Hugging Face id" className="grow">
            <TextInput value={hubId} placeholder="Qwen/Qwen3-8B" onChange={setHubId} />
          </Field>
          <Button type="submit" look="primary" disabled={!isHubId(hubId.trim())}>
            Use
          </Button>
        </form>
      )}
      <div className="row wrap">
        <Button onClick={() => upload.mutate()}>Open a file…</Button>
        <Button onClick={() => choose(BUNDLED)}>Bundled Qwen3</Button>
        <Button onClick={() => choose(IDS_ONLY)}>Ids only</Button>
        <Button onClick={() => choose(undefined)}>Find automatically</Button>
      </div>
      <p className="small muted">
        Open or drop a tokenizer.json, a tekken.json, or a tiktoken.model together with the tokenizer_config.json that
        names its special tokens. Add its tokenizer_config.json or chat_template.jinja to have turns checked against the
        template.
      </p>
      {upload.error && (
        <p className="small tone-error" role="alert">
          {upload.error.message}
        </p>
      )}
    </Dialog>
  );
}
