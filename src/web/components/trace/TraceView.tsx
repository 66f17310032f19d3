import type { RunInfo } from '../../../core/runs/run-source';
import { hasTokens } from '../../../core/trace/trace';
import { useReport } from '../../data/findings';
import { useNotes } from '../../data/notes';
import type { Tokenizer } from '../../data/tokenizers';
import { lazyView } from '../../ui/feedback';
import { MarksEditor } from '../notes/MarksEditor';
import { TokenizerButton, TokenizerNotice } from '../tokenizer/TokenizerControls';
import { TracePanes, type TracePanesProps } from './TracePanes';

export type { ExtraView } from './TracePanes';

const WireView = lazyView(() => import('../wire/WireView'));

interface Props extends Omit<TracePanesProps, 'vocabulary' | 'checking' | 'tokenizerNotice' | 'WireView'> {
  tokenizer: Tokenizer;
  /** The run that it is in, which adds to its checks. */
  run?: RunInfo;
}

/** One trace from any source, checked, and read with a tokenizer that the user can change. */
export function TraceView({ tokenizer, run, tools, ...props }: Props) {
  const { trace, live } = props;
  const checking = useReport(trace, tokenizer, run, live === true);
  const marks = useNotes(run).data?.get(trace.id);
  return (
    <TracePanes
      {...props}
      vocabulary={tokenizer.vocabulary}
      checking={checking}
      marks={marks}
      marksEditor={run && ((view) => <MarksEditor run={run} trace={trace} marks={marks} view={view} />)}
      tokenizerNotice={(mismatch) => <TokenizerNotice trace={trace} tokenizer={tokenizer} mismatch={mismatch} />}
      WireView={WireView}
      tools={
        <>
          {hasTokens(trace) && !tokenizer.isFixed && <TokenizerButton tokenizer={tokenizer} />}
          {tools}
        </>
      }
    />
  );
}
