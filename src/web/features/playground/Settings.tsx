import { editableProtocolOf, protocolOf } from '../../../core/protocols';
import { readTool } from '../../../core/protocols/chat/message';
import { asArray, canonicalJson } from '../../../core/support/json';
import { ExtraFields } from '../../components/request/ExtraFields';
import { aList, aNumber, anObject, aWholeNumber, ParsedField } from '../../components/request/ParsedField';
import { ThinkingField } from '../../components/request/ThinkingField';
import { Checkbox, Field, LinkButton, Select } from '../../ui/controls';
import { Section } from '../../ui/layout';
import { changeCapture, changeDraft, setField, useDraft } from './draft';
import { hasControl, numberFieldsOf } from './request-fields';
import type { Target } from './target';

export function SamplingSettings() {
  const { body, dialect } = useDraft((state) => state.draft);
  const protocol = protocolOf(dialect);
  const { form } = protocol;
  const stop = form ? form.stopField : 'stop';
  return (
    <Section title="Sampling" aside={<span className="small muted">empty is unset, and not sent</span>}>
      <div className="stack">
        <div className="field-grid">
          {numberFieldsOf(protocol).map(({ name, about, whole }) => (
            <ParsedField
              key={name}
              label={name}
              title={about}
              value={body[name]}
              check={whole ? aWholeNumber : aNumber}
              onChange={(value) => setField([name], value)}
            />
          ))}
        </div>
        {form && <ThinkingField body={body} form={form} setField={setField} />}
        {stop && (
          <ParsedField
            multiline
            label={stop}
            placeholder={'unset, or ["\\n\\n", "END"]'}
            value={body[stop]}
            onChange={(value) => setField([stop], value)}
          />
        )}
        {form && (
          <ParsedField
            multiline
            label="chat_template_kwargs"
            value={body.chat_template_kwargs}
            check={anObject}
            onChange={(value) => setField(['chat_template_kwargs'], value)}
          />
        )}
        <ExtraFields
          body={body}
          hasControl={(name) => hasControl(protocol, name)}
          onChange={(next) => changeDraft({ body: next })}
        />
      </div>
    </Section>
  );
}

const EXAMPLE_TOOL = { name: 'get_weather', description: 'Current weather' };
const EXAMPLE_PARAMETERS = { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] };

export function ToolSettings() {
  const { body, dialect } = useDraft((state) => state.draft);
  const tools = asArray(body.tools);
  const { form } = editableProtocolOf(dialect);
  const example = form.tool({ ...EXAMPLE_TOOL, parameters: EXAMPLE_PARAMETERS });
  const choices: [label: string, value: unknown][] = [
    ['unset', undefined],
    ...Object.entries(form.toolChoices),
    ...tools.map(readTool).map(({ name }): [string, unknown] => [`call ${name}`, form.toolChoiceFor(name)]),
  ];
  const current = choices.find(([, value]) => canonicalJson(value) === canonicalJson(body.tool_choice))?.[0];
  const labels = [...new Set([...choices.map(([label]) => label), current ?? 'as in the JSON'])];
  return (
    <Section
      title="Tools"
      aside={
        !tools.length && (
          <LinkButton className="small" onClick={() => setField(['tools'], [example])}>
            Add an example
          </LinkButton>
        )
      }
    >
      <div className="stack">
        <ParsedField
          multiline
          label="tools"
          value={body.tools}
          check={aList}
          onChange={(value) => setField(['tools'], value)}
        />
        {(tools.length > 0 || body.tool_choice !== undefined) && (
          <Field label="tool_choice">
            <Select
              value={current ?? 'as in the JSON'}
              options={labels.map((label) => [label, label] as const)}
              onChange={(chosen) => setField(['tool_choice'], choices.find(([label]) => label === chosen)?.[1])}
            />
          </Field>
        )}
      </div>
    </Section>
  );
}

const MODES = [
  ['tokens', 'Ids and logprobs'],
  ['exact', 'Exact mode'],
  ['off', 'Add nothing'],
] as const;

export function CaptureSettings({ target: { engine, body: sent } }: { target: Target }) {
  const { capture, body, dialect } = useDraft((state) => state.draft);
  const { label, takesTokenFields, form } = protocolOf(dialect);
  if (form && !takesTokenFields) {
    return (
      <Section title="Tokens">
        <p className="small muted">
          {label} replies carry no token ids. Switch the protocol to Chat to get tokens for the same conversation.
        </p>
      </Section>
    );
  }
  const added = Object.keys(sent).filter(
    (name) => name !== 'model' && canonicalJson(sent[name]) !== canonicalJson(body[name]),
  );
  return (
    <Section title="Tokens">
      <div className="stack">
        <div className="field-grid two">
          <Field label="Ask for">
            <Select value={capture.mode} options={MODES} onChange={(mode) => changeCapture({ mode })} />
          </Field>
          <Field label="Alternatives" term="Alternatives">
            <Select
              disabled={capture.mode === 'off'}
              value={String(capture.alternatives)}
              options={['0', '1', '2', '5', '10', '20'].map((n) => [n, n] as const)}
              onChange={(n) => changeCapture({ alternatives: Number(n) })}
            />
          </Field>
        </div>
        {form && (
          <Checkbox
            disabled={capture.mode === 'off'}
            checked={capture.trainingMetadata}
            title="Spans, content flags, sampling masks and routed experts, from a prime-rl inference server"
            onChange={(trainingMetadata) => changeCapture({ trainingMetadata })}
          >
            Training metadata
          </Checkbox>
        )}
        <p className="small muted">
          {capture.mode === 'exact' && form && `${engine.exactMode} `}
          {added.length ? `Sets ${added.join(', ')} for ${engine.label}.` : 'The request goes out as written.'}
        </p>
      </div>
    </Section>
  );
}
