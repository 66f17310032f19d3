import { type ComponentType, createContext, type ReactNode, use } from 'react';
import type { RunInfo } from '../../core/runs/run-source';
import type { Vocabulary } from '../../core/tokenizer/vocabulary';
import type { Trace } from '../../core/trace/trace';
import type { DroppedRun } from '../data/dropped-files';
import type { TraceViewProps } from './trace/view-props';

export interface SlotProps {
  ReplayActions: {
    view: TraceViewProps;
    run: string;
    /** The record of a trace that is in no run. */
    recordText?(): Promise<string>;
    usualServer?: string;
    tokenizerName?: string;
  };
  DiffView: { view: TraceViewProps; run: RunInfo };
  ResultsView: TraceViewProps;
  Playback: { trace: Trace; children(shown: Trace): ReactNode; onClose(): void };
  /** `what` names the rollouts that `filter` leaves. */
  BatchReplayDialog: { run: string; filter: string; what: string; onClose(): void };
  ExportDialog: { run: RunInfo; onClose(): void } & (
    | { filter: string; matching: number }
    /** The open rollout, with the tokenizer that it is shown with. */
    | { traceId: string; vocabulary: Vocabulary | undefined }
  );
  UpstreamsDialog: {
    /** The upstream to show first, or the URL of one to add, with a key to offer for it. */
    start: { name?: string; url?: string; apiKey?: string };
    /** Why it opened, when that was not what was asked for. */
    reason?: ReactNode;
    onSaved?(name: string): void;
    onClose(): void;
  };
}

/** A call to open on another page. `node` is its reply. */
export interface CallToOpen {
  trace: Trace;
  node: number;
  label: string;
  tokenizerName?: string;
}

/** What one feature uses of another. `app` fills these in, so that features need not import each other. */
export type Slots = { [Name in keyof SlotProps]: ComponentType<SlotProps[Name]> } & {
  openInPlayground(call: CallToOpen): Promise<void>;
  openTemplates(dropped: DroppedRun[]): Promise<void>;
  sendToCompare(call: CallToOpen): Promise<void>;
};

export const SlotsContext = createContext<Slots | undefined>(undefined);

export function useSlots(): Slots {
  const slots = use(SlotsContext);
  if (!slots) throw new Error('useSlots needs a SlotsContext above it.');
  return slots;
}
