import { asString } from '../../../core/support/json';
import { aList, ParsedField } from '../../components/request/ParsedField';
import { discardTypo } from '../../components/request/typos';
import { Field, LinkButton, TextArea } from '../../ui/controls';
import { Section } from '../../ui/layout';
import { changeDraft, FORM, setField, useDraft } from './draft';

const IDS_LABEL = 'Token ids';

/** The prompt of a Completions call, which goes to the model with no template. */
export function RawPromptEditor() {
  const { body } = useDraft((state) => state.draft);
  const isIds = Array.isArray(body.prompt);
  const switchForm = () => {
    discardTypo({ form: FORM, label: IDS_LABEL });
    const hadPrompt = String(body.prompt ?? '') !== '';
    changeDraft({ body: { ...body, prompt: isIds ? '' : [] } }, hadPrompt ? 'Cleared the prompt.' : undefined);
  };
  return (
    <Section
      title="Prompt"
      aside={
        <LinkButton className="small" onClick={switchForm}>
          {isIds ? 'Write text' : 'Write ids'}
        </LinkButton>
      }
    >
      {isIds ? (
        <ParsedField
          multiline
          label={IDS_LABEL}
          placeholder="[9707, 11, 1879]"
          value={String(body.prompt) ? body.prompt : undefined}
          check={aList}
          onChange={(ids) => setField(['prompt'], ids ?? [])}
        />
      ) : (
        <Field label="Text, sent with no chat template">
          <TextArea
            className="mono"
            rows={6}
            value={asString(body.prompt) ?? ''}
            onChange={(text) => setField(['prompt'], text)}
          />
        </Field>
      )}
    </Section>
  );
}
