import { ImagePlus, Plus, X } from 'lucide-react';
import { createContext, use, useState } from 'react';
import { messagesOf, type RequestForm } from '../../../core/protocols/form';
import { asArray, asString, dig, type JsonObject, type JsonPath, setIn } from '../../../core/support/json';
import { Button, DeleteButton, Field, IconButton, Select, TextArea, TextInput } from '../../ui/controls';
import { pickFiles } from '../../ui/files';
import { useLatest } from '../../ui/hooks';
import { createUndo, UndoNotice } from '../../ui/undo';
import { Opaque } from '../trace/MessageBody';
import { MessageImage } from '../trace/MessageImage';
import { type SetField, SetFieldContext } from './editing';
import { putBack } from './put-back';
import './request.css';
import { anObject, ParsedField } from './ParsedField';

const RemoveContext = createContext<(path: JsonPath, name: string) => void>(() => undefined);

/** Edits the request's own JSON in place, so whatever else a message holds is kept. */
export function MessageEditor({ form, ...given }: { body: JsonObject; form: RequestForm; setField: SetField }) {
  const { systemField, messagesField } = form;
  const messages = messagesOf(form, given.body);
  const body: JsonObject = { ...given.body, [messagesField]: messages };
  // Messages in a short form, such as one string, become a list when they are first edited.
  const setField: SetField = (path, value) =>
    path[0] === messagesField && messages !== given.body[messagesField]
      ? given.setField([messagesField], setIn(messages, path.slice(1), value))
      : given.setField(path, value);
  const hasSystem = systemField ? body[systemField] !== undefined : dig(messages, 0, 'role') === 'system';
  const addSystem = () =>
    systemField
      ? setField([systemField], '')
      : setField([messagesField], [{ role: 'system', content: '' }, ...messages]);
  const nextRole = dig(messages.at(-1), 'role') === 'user' ? 'assistant' : 'user';
  const [undo] = useState(createUndo);
  const latest = useLatest({ body, setField });
  const remove = (path: JsonPath, name: string) => {
    setField(path, undefined);
    undo.offer(`Removed ${name}.`, () => latest.current.setField(...putBack(path, body, latest.current.body)));
  };
  return (
    <SetFieldContext value={setField}>
      <RemoveContext value={remove}>
        <div className="stack draft-messages">
          {systemField && hasSystem && (
            <div className="stack draft-message">
              <div className="row">
                <strong className="grow small">system</strong>
                <DeleteButton
                  label="Remove the system prompt"
                  onClick={() => remove([systemField], 'the system prompt')}
                />
              </div>
              <Content body={body} path={[systemField]} label="System prompt" />
            </div>
          )}
          {messages.map((message, position) =>
            dig(message, 'type') && !dig(message, 'role') ? (
              <DraftItem
                key={position}
                body={body}
                path={[messagesField, position]}
                label={`Message ${position + 1}`}
              />
            ) : (
              <DraftMessage
                key={position}
                body={body}
                form={form}
                position={position}
                role={asString(dig(message, 'role')) ?? ''}
              />
            ),
          )}
          <div className="row">
            <Button
              icon={Plus}
              onClick={() => setField([messagesField, messages.length], { role: nextRole, content: '' })}
            >
              Message
            </Button>
            {!hasSystem && (
              <Button icon={Plus} onClick={addSystem}>
                System prompt
              </Button>
            )}
          </div>
          <UndoNotice of={undo} />
        </div>
      </RemoveContext>
    </SetFieldContext>
  );
}

function asDataUrl(file: File): Promise<string> {
  const reader = new FileReader();
  return new Promise((resolve, reject) => {
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

async function attachImages(form: RequestForm, body: JsonObject, path: JsonPath, setField: SetField): Promise<void> {
  const urls = await Promise.all((await pickFiles({ accept: 'image/*', multiple: true })).map(asDataUrl));
  const content = dig(body, ...path);
  const parts = typeof content === 'string' ? [{ type: form.textType ?? 'text', text: content }] : asArray(content);
  const images = urls.map(form.imagePart);
  if (images.length) setField(path, [...parts, ...images]);
}

function DraftMessage({
  body,
  form,
  position,
  role,
}: {
  body: JsonObject;
  form: RequestForm;
  position: number;
  role: string;
}) {
  const setField = use(SetFieldContext);
  const remove = use(RemoveContext);
  const path = [form.messagesField, position];
  const label = `Message ${position + 1}`;
  const reasoningKey = ['reasoning_content', 'reasoning'].find((key) => typeof dig(body, ...path, key) === 'string');
  const calls = asArray(dig(body, ...path, 'tool_calls'));
  return (
    <div className="stack draft-message">
      <div className="row">
        <Select
          className="role"
          aria-label={`${label} role`}
          value={role}
          options={[...new Set([...form.roles, role])].map((each) => [each, each] as const)}
          onChange={(value) => setField([...path, 'role'], value)}
        />
        {role === 'tool' ? (
          <Text
            body={body}
            path={[...path, 'tool_call_id']}
            label={`${label} call id`}
            placeholder="tool_call_id"
            line
          />
        ) : (
          <span className="grow" />
        )}
        {role === 'user' && (
          <IconButton
            icon={ImagePlus}
            label={`Attach an image to message ${position + 1}`}
            onClick={() => attachImages(form, body, [...path, 'content'], setField)}
          />
        )}
        <DeleteButton
          label={`Remove message ${position + 1}`}
          onClick={() => remove(path, `message ${position + 1}`)}
        />
      </div>
      {reasoningKey && (
        <Removable path={[...path, reasoningKey]} name="reasoning">
          <Text body={body} path={[...path, reasoningKey]} label={`${label} reasoning`} />
        </Removable>
      )}
      {(!calls.length || Boolean(dig(body, ...path, 'content'))) && (
        <Content
          body={body}
          path={[...path, 'content']}
          label={label}
          placeholder={role === 'tool' ? "The tool's result" : undefined}
        />
      )}
      {calls.map((call, number) => (
        <Field key={number} label={`call ${dig(call, 'function', 'name')}`}>
          <Text
            body={body}
            path={[...path, 'tool_calls', number, 'function', 'arguments']}
            label={`${label} call ${number + 1} arguments`}
            mono
          />
        </Field>
      ))}
    </div>
  );
}

/** An entry that has a type and no role: reasoning, a tool call or its result. */
function DraftItem({ body, path, label }: EditorProps) {
  const remove = use(RemoveContext);
  const item = dig(body, ...path);
  const written = ['arguments', 'input'].find((key) => typeof dig(item, key) === 'string');
  const content = ['output', 'content', 'summary'].find(
    (key) => typeof dig(item, key) === 'string' || dig(item, key, 0),
  );
  const name = asString(dig(item, 'name') ?? dig(item, 'call_id'));
  return (
    <div className="stack draft-message">
      <div className="row">
        <span className="grow small clip">
          <strong>{String(dig(item, 'type'))}</strong> {name}
        </span>
        <DeleteButton label={`Remove ${label.toLowerCase()}`} onClick={() => remove(path, label.toLowerCase())} />
      </div>
      {written ? (
        <Text body={body} path={[...path, written]} label={`${label} ${written}`} mono />
      ) : content ? (
        <Content
          body={body}
          path={[...path, content]}
          label={label}
          placeholder={content === 'output' ? "The tool's result" : undefined}
        />
      ) : (
        <Opaque value={item} />
      )}
    </div>
  );
}

interface EditorProps {
  body: JsonObject;
  path: JsonPath;
  label: string;
  placeholder?: string;
}

function Text({ body, path, label, placeholder, line, mono }: EditorProps & { line?: boolean; mono?: boolean }) {
  const setField = use(SetFieldContext);
  const shared = {
    'aria-label': label,
    placeholder,
    value: asString(dig(body, ...path)) ?? '',
    onChange: (text: string) => setField(path, text),
  };
  return line ? (
    <TextInput className="grow mono" {...shared} />
  ) : (
    <TextArea className={mono ? 'mono' : undefined} {...shared} />
  );
}

function Removable({ path, name, children }: { path: JsonPath; name: string; children: React.ReactNode }) {
  const remove = use(RemoveContext);
  return (
    <div className="draft-part">
      <span className="small muted clip">{name}</span>
      <DeleteButton icon={X} label={`Remove ${name}`} onClick={() => remove(path, `the ${name}`)} />
      <div>{children}</div>
    </div>
  );
}

/** A string, or the parts and blocks of any protocol. */
function Content(props: EditorProps) {
  const content = dig(props.body, ...props.path);
  if (!Array.isArray(content)) return <Text {...props} />;
  return content.map((_, position) => (
    <Part key={position} {...props} path={[...props.path, position]} label={`${props.label} part ${position + 1}`} />
  ));
}

function Part({ body, path, label }: EditorProps) {
  const setField = use(SetFieldContext);
  const part = dig(body, ...path);
  const type = asString(dig(part, 'type')) ?? 'unknown';
  const inner = (key: string) => ({ body, path: [...path, key], label });
  if (type.endsWith('text')) return <Text {...inner('text')} />;
  if (type === 'tool_use') {
    return (
      <ParsedField
        multiline
        label={`call ${dig(part, 'name')} (${label.toLowerCase()})`}
        value={dig(part, 'input')}
        check={anObject}
        onChange={(input) => setField([...path, 'input'], input ?? {})}
      />
    );
  }
  const data = asString(dig(part, 'source', 'data'));
  const imageUrl = data
    ? `data:${dig(part, 'source', 'media_type')};base64,${data}`
    : asString(dig(part, 'image_url', 'url') ?? dig(part, 'source', 'url') ?? dig(part, 'image_url'));
  const editors: Record<string, React.ReactNode> = {
    thinking: <Text {...inner('thinking')} />,
    tool_result: <Content {...inner('content')} placeholder="The tool's result" />,
  };
  return (
    <Removable
      path={path}
      name={type === 'tool_result' ? `result of ${dig(part, 'tool_use_id')}` : type.replace('_url', '')}
    >
      {Object.hasOwn(editors, type) ? (
        editors[type]
      ) : type.includes('image') && imageUrl ? (
        <MessageImage url={imageUrl} />
      ) : (
        <Opaque value={part} />
      )}
    </Removable>
  );
}
