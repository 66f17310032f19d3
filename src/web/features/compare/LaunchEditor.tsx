import type { Setup } from '../../../core/compare/comparison';
import { switchValue } from '../../../core/defaults/resolve';
import { type LaunchFile, type LaunchSwitch, launchSchema, samplingFileSchema } from '../../../core/sampling/launch';
import { decode } from '../../../core/support/decode';
import { setIn } from '../../../core/support/json';
import { ParsedField } from '../../components/request/ParsedField';
import { Field, Select } from '../../ui/controls';
import type { ColumnView } from './column-view';
import { changeColumn, changeSetup } from './edits';

const LABELS: Record<LaunchFile | LaunchSwitch, string> = {
  generation_config: '--generation-config',
  sampling_defaults: '--sampling-defaults',
  backend: 'Backend',
  applies_backend_defaults: 'Uses worker defaults',
  since_0_32: 'Version 0.32 or later',
  allow_auto_truncate: '--allow-auto-truncate',
  override_generation_config: '--override-generation-config',
  path_generation_config: "That folder's generation_config.json",
  preferred_sampling_params: '--preferred-sampling-params',
  flags: 'Sampling flags, as JSON',
};

const aLength = (value: unknown) => void decode(launchSchema.shape.max_model_len, value);

export function LaunchEditor({ view: { column, engine }, setup }: { view: ColumnView; setup: Setup }) {
  const { launch, upstream } = column;
  const { switches = {}, layers } = engine.sampling;
  const set = (name: string, value: unknown) =>
    changeColumn(column.id, (own) => ({ launch: setIn(own.launch, [name], value) }));
  const files = layers.flatMap(({ from, when = {} }) => {
    const applies = Object.entries(when).every(([name, allowed]) =>
      allowed.includes(switchValue(engine, launch, name as LaunchSwitch)),
    );
    return typeof from === 'string' && from !== 'model' && from !== 'hidden' && (applies || launch[from]) ? [from] : [];
  });
  if (upstream && !files.length && !Object.keys(switches).length) return null;
  return (
    <details open={!upstream}>
      <summary>{upstream ? 'How it was launched, where it does not say' : 'How it is launched'}</summary>
      <div className="stack launch">
        {(Object.entries(switches) as [LaunchSwitch, (string | boolean)[]][]).map(([name, values]) => (
          <Field key={name} label={LABELS[name]}>
            <Select
              value={String(switchValue(engine, launch, name))}
              options={values.map(
                (value, rank) =>
                  [String(value), `${value === 'path' ? 'a folder' : value}${rank ? '' : ' (default)'}`] as const,
              )}
              onChange={(chosen) =>
                set(
                  name,
                  values.find((value) => String(value) === chosen),
                )
              }
            />
          </Field>
        ))}
        {files.map((name) => (
          <ParsedField
            key={name}
            multiline
            label={LABELS[name]}
            placeholder={'none, or {"temperature": 0.2}'}
            value={launch[name]}
            check={(value) => void decode(samplingFileSchema, value)}
            onChange={(value) => set(name, value)}
          />
        ))}
        {!upstream && (
          <div className="field-grid two">
            <ParsedField
              label="Context length"
              value={launch.max_model_len}
              check={aLength}
              onChange={(value) => set('max_model_len', value)}
            />
            <ParsedField
              label="Prompt tokens"
              value={setup.promptTokens}
              check={aLength}
              onChange={(value) => changeSetup({ promptTokens: value as number | undefined })}
            />
          </div>
        )}
      </div>
    </details>
  );
}
