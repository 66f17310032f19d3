import { useQuery } from '@tanstack/react-query';
import { ChevronDown, Columns2, Download, X } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { NO_SELECTION } from '../../../core/links/url-schema';
import { isJinjaName } from '../../../core/template/file-names';
import { runCommand, useCommands } from '../../components/commands/handlers';
import { hasServer } from '../../data/environment';
import { serverQuery } from '../../data/query-client';
import { runsQuery } from '../../data/runs';
import { setParams } from '../../data/url';
import { Button, Field, IconButton, LinkButton, Select, TextInput } from '../../ui/controls';
import { pickFiles, saveFile } from '../../ui/files';
import { JinjaEditor } from '../../ui/JsonEditor';
import { Menu } from '../../ui/Menu';
import { Tabs } from '../../ui/Tabs';
import { UndoNotice } from '../../ui/undo';
import {
  changeTemplate,
  EXAMPLE_TEMPLATE,
  replaceTemplate,
  type Side,
  type Template,
  undoReplacing,
  useDraft,
  useSide,
} from './draft';

interface Props {
  notices: ReactNode;
  /** A model's name, or a template to try with the open one's tokenizer. */
  onOpen(what: string | File): void;
}

const show = (side: Side) => setParams({ ...NO_SELECTION, side }, 'replace');

export function TemplatePane({ notices, onOpen }: Props) {
  const [a, b] = [useDraft((draft) => draft.a), useDraft((draft) => draft.b)];
  const side = useSide();
  const template = side === 'b' && b ? b : a;
  const compare = () => {
    replaceTemplate('b', a);
    show('b');
  };
  useCommands({ compareTemplates: !b && compare });
  const close = () => {
    replaceTemplate('b', undefined);
    show('a');
  };
  return (
    <Tabs<Side>
      label="Templates"
      value={side}
      onChange={show}
      tabs={
        b
          ? (['a', 'b'] as const).map((id) => ({ id, label: `Template ${id.toUpperCase()}` }))
          : [{ id: 'a', label: 'Template' }]
      }
      aside={
        <>
          {b ? (
            <Button once look="quiet" icon={X} onClick={close}>
              Close B
            </Button>
          ) : (
            <Button
              once
              look="quiet"
              icon={Columns2}
              title="Compare with a copy, which you can edit or replace"
              onClick={compare}
            >
              Compare templates
            </Button>
          )}
          <OpenMenu side={side} onOpen={onOpen} />
        </>
      }
    >
      {hasServer && <HubForm onOpen={onOpen} />}
      {notices}
      <UndoNotice of={undoReplacing} />
      <Editor side={side} template={template} />
    </Tabs>
  );
}

function OpenMenu({ side, onOpen }: Pick<Props, 'onOpen'> & { side: Side }) {
  const given = useQuery(serverQuery).data?.tokenizer;
  const runs = useQuery(runsQuery).data ?? [];
  const models = new Set(hasServer ? [given, ...runs.map((run) => run.tokenizer)].flatMap((name) => name || []) : []);
  const forSameModel = async () => {
    const [file] = await pickFiles({ accept: '.jinja,.jinja2,.j2,.txt' });
    if (file) onOpen(file);
  };
  const items = [
    { label: 'Files…', run: () => runCommand('openFiles') },
    { label: 'A model’s folder…', run: () => runCommand('openFolder') },
    { label: 'Another template for this tokenizer…', run: forSameModel },
    ...[...models]
      .slice(0, 8)
      .map((label) => ({ label, hint: <span className="muted">a run’s model</span>, run: () => onOpen(label) })),
    { label: 'The example', run: () => replaceTemplate(side, EXAMPLE_TEMPLATE) },
  ];
  return <Menu trigger={<Button icon={ChevronDown}>Open</Button>} items={items} />;
}

function HubForm({ onOpen }: Pick<Props, 'onOpen'>) {
  const [name, setName] = useState('');
  return (
    <form
      className="toolbar"
      onSubmit={(event) => {
        event.preventDefault();
        onOpen(name.trim());
      }}
    >
      <TextInput
        className="grow"
        aria-label="Hugging Face id"
        placeholder="Hugging Face id"
        value={name}
        onChange={setName}
      />
      <Button once type="submit" disabled={!name.trim()}>
        Fetch
      </Button>
    </form>
  );
}

function Editor({ side, template }: { side: Side; template: Template }) {
  const { name, files, tokenizer, kwargs, isEdited, isExample } = template;
  const [chosen, setChosen] = useState<'source' | 'toolSource'>('source');
  const part = files.toolSource === undefined ? 'source' : chosen;
  const text = files[part] ?? '';
  const fileName =
    part === 'toolSource' ? 'tool_use.jinja' : isJinjaName(files.origin) ? files.origin : 'chat_template.jinja';
  return (
    <>
      <div className="template-about small">
        <div className="row">
          <strong className="clip" title={name}>
            {name}
          </strong>
          {isEdited && <span className="tag">edited</span>}
          <span className="grow" />
          {files.toolSource !== undefined && (
            <Select
              aria-label="Which template"
              value={part}
              options={[
                ['source', 'default'],
                ['toolSource', 'tool_use'],
              ]}
              onChange={setChosen}
            />
          )}
          <IconButton once icon={Download} label="Save the template" onClick={() => saveFile(fileName, [text])} />
        </div>
        <p className="muted">
          {isExample && 'No model uses this template. Drop a model’s folder or a .jinja file to audit yours. '}
          {tokenizer ? (
            <>
              Audited on ids.{' '}
              <LinkButton onClick={() => replaceTemplate(side, { ...template, tokenizer: undefined })}>
                Remove the tokenizer
              </LinkButton>
            </>
          ) : (
            !isExample && 'Audited on text. Drop its tokenizer.json to audit on ids.'
          )}
        </p>
      </div>
      <JinjaEditor
        label="The template"
        text={text}
        onChange={(edited) => changeTemplate(side, { files: { ...files, [part]: edited }, isEdited: true })}
      />
      <Field label="chat_template_kwargs" className="template-kwargs">
        <TextInput
          className="mono"
          placeholder="unset"
          value={kwargs}
          onChange={(typed) => changeTemplate(side, { kwargs: typed })}
        />
      </Field>
    </>
  );
}
