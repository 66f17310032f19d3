import { useMutation } from '@tanstack/react-query';
import { type FormEvent, useState } from 'react';
import type { Setup } from '../../../core/compare/comparison';
import { readSamplingFile, type SamplingFile, samplingFileSchema } from '../../../core/sampling/launch';
import { decode } from '../../../core/support/decode';
import { errorText } from '../../../core/support/words';
import { isHubId } from '../../../core/tokenizer/status';
import { ParsedField } from '../../components/request/ParsedField';
import { api, json } from '../../data/api';
import { hasServer } from '../../data/environment';
import { Button, Checkbox, TextInput } from '../../ui/controls';
import { pickFiles } from '../../ui/files';
import { Section } from '../../ui/layout';
import type { ColumnView } from './column-view';
import { changeColumn, changeSetup } from './edits';

async function fromPickedFile(): Promise<Setup['modelFile']> {
  const [file] = await pickFiles({ accept: '.json' });
  try {
    if (file && file.size > 2 ** 20) throw new Error('over 1 MiB, so not a generation_config.json');
    return file && { name: file.name, values: readSamplingFile(await file.text()) };
  } catch (error) {
    throw new Error(`${file?.name}: ${errorText(error)}`);
  }
}

export function ModelFileSection({
  setup: { modelFile },
  view: { column, letter, answer },
}: {
  setup: Setup;
  view: ColumnView;
}) {
  const [typed, setTyped] = useState('');
  const served = answer?.weights?.includes('/') && isHubId(answer.weights) ? answer.weights : undefined;
  const hubId = typed.trim() || served;
  const setUse = (usesModelFile: boolean) => changeColumn(column.id, () => ({ usesModelFile }));
  const load = useMutation({
    mutationFn: async (name?: string) =>
      name ? { name, values: await json(api['model-file'].$get({ query: { name } })) } : fromPickedFile(),
    onSuccess(loaded) {
      if (!loaded) return;
      changeSetup({ modelFile: loaded });
      setUse(true);
    },
  });
  const submit = (event: FormEvent) => {
    event.preventDefault();
    if (hubId) load.mutate(hubId);
  };
  return (
    <Section title="Model file" aside={<span className="small muted clip">{modelFile?.name}</span>}>
      <div className="stack">
        <ParsedField
          multiline
          label="generation_config.json"
          placeholder="not given"
          value={modelFile?.values}
          check={(value) => void decode(samplingFileSchema, value)}
          onChange={(values) =>
            changeSetup({
              modelFile: values === undefined ? undefined : { name: 'typed in', values: values as SamplingFile },
            })
          }
        />
        <form className="row" onSubmit={submit}>
          {hasServer && (
            <TextInput
              className="grow"
              aria-label="Hugging Face id"
              placeholder={served ?? 'Hugging Face id'}
              value={typed}
              onChange={setTyped}
            />
          )}
          {hasServer && (
            <Button type="submit" disabled={!hubId || load.isPending}>
              Fetch
            </Button>
          )}
          <Button onClick={() => load.mutate(undefined)}>File…</Button>
        </form>
        {load.error && (
          <p className="small tone-error error-lines" role="alert">
            {load.error.message}
          </p>
        )}
        {modelFile && !column.recorded && (
          <Checkbox checked={column.usesModelFile} onChange={setUse}>
            Column {letter}'s model ships with this file
          </Checkbox>
        )}
      </div>
    </Section>
  );
}
