import { useQuery } from '@tanstack/react-query';
import { Cpu, Settings2 } from 'lucide-react';
import { PLAYGROUND_PROTOCOLS, protocolOf } from '../../../core/protocols';
import type { Draft } from '../../../core/recordings/line';
import { asString, canonicalJson } from '../../../core/support/json';
import { errorText } from '../../../core/support/words';
import type { ProtocolId } from '../../../core/trace/exchange';
import { CommandButton } from '../../components/commands/CommandButton';
import { ModelField } from '../../components/request/ModelField';
import { hasServer } from '../../data/environment';
import { queryClient } from '../../data/query-client';
import { type RecordedExchange, recordedQuery } from '../../data/recorded';
import { detectionQuery, RECORDED, upstreamsQuery } from '../../data/upstreams';
import { Field, LinkButton, Select } from '../../ui/controls';
import { startConversation } from './conversation';
import { changeDraft, changeServer, replaceDraft, setField, useDraft } from './draft';
import { matchingPreset } from './matching-preset';
import { rawFromChat, rawToChat } from './raw-prompt';
import type { Target } from './target';

const OPTIONS = PLAYGROUND_PROTOCOLS.map(
  ({ id, label, form }) => [id, form ? label : `${label} (raw prompt)`] as const,
);

const isPreset = ({ dialect, body }: Draft, preset: RecordedExchange) =>
  preset.dialect === dialect && canonicalJson(preset.request) === canonicalJson(body);

/** A converted preset would be a request that was never recorded. Gives false if the draft is no preset. */
function switchPreset(next: ProtocolId, draft: Draft): boolean {
  const presets = queryClient.getQueryData(recordedQuery.queryKey) ?? [];
  const current = presets.find((preset) => isPreset(draft, preset));
  if (!current) return false;
  const match = matchingPreset(presets, current, next);
  const preset = match ?? presets.find(({ dialect }) => dialect === next);
  if (!preset) return false;
  const unmatched = match ? '' : `That request was not recorded in ${protocolOf(next).label}. `;
  loadPreset(preset, `${unmatched}${loaded(preset)}`);
  return true;
}

function switchProtocol(next: ProtocolId, { engine, name, draft }: Target): void {
  if (name === RECORDED && switchPreset(next, draft)) return;
  if (name === RECORDED && protocolOf(next).readPrompts) {
    useDraft.setState({ refusal: 'No raw prompt was recorded as a preset. Choose a server first.' });
    return;
  }
  const { body, dialect } = draft;
  try {
    const asChat = protocolOf(dialect).toChat?.(body, engine.reasoningField) ?? rawToChat(body);
    const converted = protocolOf(next).fromChat?.(asChat.body) ?? rawFromChat(asChat.body);
    const lost = [...asChat.lost, ...converted.lost].map(({ what }) => what).join('; ');
    changeDraft(
      { dialect: next, body: converted.body },
      lost ? `Converted. Not carried over: ${lost}.` : 'Converted. Everything carried over.',
    );
  } catch (error) {
    useDraft.setState({ refusal: `This request cannot be converted. ${errorText(error)}.` });
  }
}

const loaded = ({ title }: RecordedExchange) => `Loaded the preset "${title}".`;

export function loadPreset({ dialect, request }: RecordedExchange, notice?: string): void {
  startConversation(true);
  replaceDraft({ upstream: RECORDED, dialect, body: request }, notice);
}

export function ServerPicker({ target }: { target: Target }) {
  const { body, dialect } = useDraft((state) => state.draft);
  const upstreams = useQuery(upstreamsQuery).data ?? [];
  const { upstream, engine, models, pending, problem } = target;
  const missing = target.isMissing ? [[target.name, `${target.name} (missing)`] as const] : [];
  return (
    <div className="section stack">
      <div className="field-grid two">
        <div className="row server-field">
          <Field label="Server" className="grow">
            <Select
              value={target.name}
              options={[...missing, ...upstreams.map(({ name }) => [name, name] as const), [RECORDED, 'Recorded']]}
              onChange={changeServer}
            />
          </Field>
          <CommandButton id="editUpstreams" icon={Settings2} />
          {hasServer && <CommandButton id="localModel" icon={Cpu} />}
        </div>
        <Field label="Protocol" term="Protocol">
          <Select value={dialect} options={OPTIONS} onChange={(next) => switchProtocol(next, target)} />
        </Field>
      </div>
      {upstream ? (
        <>
          <ModelField models={models} value={asString(body.model)} onChange={(model) => setField(['model'], model)} />
          <p className={problem ? 'small tone-error error-lines' : 'small muted clip'} role="status">
            {pending ? 'Asking the server what it is…' : (problem ?? `${engine.label} at ${upstream.url}`)}{' '}
            {problem && (
              <LinkButton
                onClick={() => queryClient.resetQueries({ queryKey: detectionQuery(upstream.name).queryKey })}
              >
                Retry
              </LinkButton>
            )}
          </p>
        </>
      ) : (
        !pending && !target.isMissing && <Presets />
      )}
      {!upstream && problem && (
        <p className="small tone-error error-lines" role="alert">
          The servers could not be listed. {problem}{' '}
          <LinkButton onClick={() => queryClient.resetQueries(upstreamsQuery)}>Retry</LinkButton>
        </p>
      )}
    </div>
  );
}

function Presets() {
  const draft = useDraft((state) => state.draft);
  const presets = useQuery(recordedQuery).data ?? [];
  const current = presets.findIndex((preset) => isPreset(draft, preset));
  const choose = (position: string) => {
    const preset = presets[Number(position)];
    if (preset) loadPreset(preset, loaded(preset));
  };
  const options = presets.map(({ title, source }, position) => [String(position), `${title} (${source})`] as const);
  return (
    <>
      <Field label="Preset">
        <Select
          value={String(current)}
          options={current < 0 ? [['-1', 'Choose a preset to send'], ...options] : options}
          onChange={choose}
        />
      </Field>
      <p className="small muted">
        {presets[current]?.source === 'scripted'
          ? 'Plays back a scripted reply. No server or model produced it.'
          : 'No server is used. This plays back bytes captured from real servers running a tiny test model, at a made-up pace.'}
      </p>
    </>
  );
}
