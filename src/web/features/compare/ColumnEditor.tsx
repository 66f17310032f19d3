import { useQuery } from '@tanstack/react-query';
import { Settings2 } from 'lucide-react';
import { MIN_COLUMNS, type Setup } from '../../../core/compare/comparison';
import { routesOf } from '../../../core/defaults/prediction';
import { spellingOf, whyDropped } from '../../../core/defaults/request-values';
import { ENGINES, engineOf } from '../../../core/engines';
import { chat, EDITABLE_PROTOCOLS, protocolOf } from '../../../core/protocols';
import { carriesField } from '../../../core/protocols/protocol';
import { FIELDS } from '../../../core/sampling/fields';
import { ROUTES, type Route } from '../../../core/sampling/launch';
import { asString } from '../../../core/support/json';
import { CommandButton } from '../../components/commands/CommandButton';
import { ExtraFields } from '../../components/request/ExtraFields';
import { ModelField } from '../../components/request/ModelField';
import { aNumber, anObject, aWholeNumber, ParsedField } from '../../components/request/ParsedField';
import { ThinkingField } from '../../components/request/ThinkingField';
import { detectionQuery, upstreamsQuery } from '../../data/upstreams';
import { setParams } from '../../data/url';
import { DeleteButton, Field, Select } from '../../ui/controls';
import { Section } from '../../ui/layout';
import type { ColumnView } from './column-view';
import { changeColumn, changeServer, fieldSetterOf, removeColumn } from './edits';
import { LaunchEditor } from './LaunchEditor';

/** No upstream's name can start with this. */
const PREDICT = ':';

export const ROUTE_LABELS: Record<Route, string> = {
  chat: 'Chat',
  messages: 'Messages',
  responses: 'Responses',
  completions: 'Completions',
  generate: 'Token-in',
};

/** The routes that a column with a server can send to. */
const SENT_ROUTES = ROUTES.filter((route) => EDITABLE_PROTOCOLS.some(({ id }) => id === route));

export function chooseServer({ column }: ColumnView, choice: string): void {
  const engine = ENGINES.find(({ id }) => PREDICT + id === choice);
  const routes = engine ? routesOf(engine) : SENT_ROUTES;
  changeServer(column, {
    upstream: engine ? undefined : choice,
    engine: engine?.id ?? column.engine,
    route: routes.includes(column.route) ? column.route : 'chat',
    usesModelFile: engine !== undefined,
  });
}

export function ColumnEditor({ view, setup }: { view: ColumnView; setup: Setup }) {
  const { column, letter, name } = view;
  const removeThis = () => {
    const position = setup.columns.indexOf(column);
    removeColumn(column.id);
    setParams({ column: Math.min(position, setup.columns.length - 2) }, 'replace');
  };
  const remove = setup.columns.length > MIN_COLUMNS && (
    <DeleteButton label={`Remove column ${letter}`} onClick={removeThis} />
  );
  return (
    <Section title={`Column ${letter}`} aside={remove}>
      {column.recorded ? (
        <p className="small muted">{name}: a recorded call. It is shown as it was, and is not sent again.</p>
      ) : (
        <div className="stack">
          <ServerFields view={view} />
          <RequestFields view={view} />
          <LaunchEditor view={view} setup={setup} />
        </div>
      )}
    </Section>
  );
}

function ServerFields({ view }: { view: ColumnView }) {
  const { id, upstream, engine, route, fields } = view.column;
  const names = (useQuery(upstreamsQuery).data ?? []).map(({ name }) => name);
  const models = useQuery(detectionQuery(upstream)).data?.models ?? [];
  const servers = [
    ...names.map((name) => [name, name] as const),
    ...(upstream && !names.includes(upstream) ? [[upstream, `${upstream} (missing)`] as const] : []),
    ...ENGINES.filter((each) => each.id !== 'generic' || (each.id === engine && !upstream)).map(
      (each) => [PREDICT + each.id, `Predict ${each.label}`] as const,
    ),
  ];
  const routes: readonly Route[] = upstream ? SENT_ROUTES : routesOf(engineOf(engine));
  return (
    <>
      <div className="field-grid server-and-route">
        <div className="row server-field">
          <Field label="Server" className="grow">
            <Select
              value={upstream ?? PREDICT + engine}
              options={servers}
              onChange={(choice) => chooseServer(view, choice)}
            />
          </Field>
          <CommandButton id="editUpstreams" icon={Settings2} />
        </div>
        <Field label={upstream ? 'Protocol' : 'Route'} term="Protocol">
          <Select
            value={route}
            options={routes.map((each) => [each, ROUTE_LABELS[each]] as const)}
            onChange={(next) => changeColumn(id, () => ({ route: next }))}
          />
        </Field>
      </div>
      {upstream && (
        <ModelField
          models={models}
          value={asString(fields.model)}
          onChange={(model) => fieldSetterOf(id)(['model'], model)}
        />
      )}
    </>
  );
}

function RequestFields({ view: { column, engine } }: { view: ColumnView }) {
  const { id, fields, route } = column;
  const setField = fieldSetterOf(id);
  const offered = FIELDS.filter((field) => !whyDropped(engine, route, field)).map((field) => spellingOf(engine, field));
  const numbers = carriesField(protocolOf(route), 'seed') ? [...offered, 'seed'] : offered;
  return (
    <>
      <div className="field-grid">
        {numbers.map((name) => (
          <ParsedField
            key={name}
            label={name}
            title={name === 'seed' ? 'Each sample takes the next seed.' : name}
            value={fields[name]}
            check={/top_k|max_tokens|seed/.test(name) ? aWholeNumber : aNumber}
            onChange={(value) => setField([name], value)}
          />
        ))}
      </div>
      <div className="field-grid thinking-and-kwargs">
        <ThinkingField body={fields} form={chat.form} setField={setField} />
        <ParsedField
          multiline
          label="chat_template_kwargs"
          value={fields.chat_template_kwargs}
          check={anObject}
          onChange={(value) => setField(['chat_template_kwargs'], value)}
        />
      </div>
      <ExtraFields
        body={fields}
        hasControl={(name) => [...numbers, 'model', 'chat_template_kwargs'].includes(name)}
        onChange={(next) => changeColumn(id, () => ({ fields: next }))}
      />
    </>
  );
}
