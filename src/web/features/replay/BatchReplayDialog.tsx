import { useState } from 'react';
import type { SlotProps } from '../../components/slots';
import { sourceOf } from '../../data/run-sources';
import { Field, Select } from '../../ui/controls';
import { Notice } from '../../ui/feedback';
import { ReplayDialog } from './ReplayDialog';

const MODES = [
  ['resend', 'Re-send every call'],
  ['score', 'Recompute the logprobs of every reply'],
] as const;

export default function BatchReplayDialog({ run, filter, what, onClose }: SlotProps['BatchReplayDialog']) {
  const [mode, setMode] = useState<'resend' | 'score'>('resend');
  return (
    <ReplayDialog
      title={`Replay ${what}`}
      action="Start"
      run={run}
      ids={() => sourceOf(run).matching(filter)}
      options={{ mode }}
      advice={({ label, tokenRoutes }) =>
        mode === 'score' &&
        tokenRoutes?.scoresOneByOne && (
          <Notice tone="warning">{label} needs one request for every sampled token.</Notice>
        )
      }
      onClose={onClose}
    >
      <Field label="What to do">
        <Select value={mode} options={MODES} onChange={setMode} />
      </Field>
    </ReplayDialog>
  );
}
