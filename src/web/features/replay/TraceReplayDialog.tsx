import { useState } from 'react';
import type { Engine } from '../../../core/engines/engine';
import type { Params } from '../../../core/links/url-schema';
import { countScorable, replyLength } from '../../../core/replay/coverage';
import { exactLength, idsBefore, lacksExactIds } from '../../../core/replay/exact-ids';
import { MAX_BRANCHES, type ReplayOptions } from '../../../core/replay/job';
import { repliesOf } from '../../../core/replay/recorded-call';
import { rangesToScore } from '../../../core/replay/score';
import { toUtf8 } from '../../../core/support/bytes';
import { at, sum } from '../../../core/support/lists';
import { count, decimal, integer } from '../../../core/support/words';
import { UNKNOWN_ID, valueAt } from '../../../core/trace/node';
import { bytesLabel, tokenLabel } from '../../components/tokens/Glyphs';
import { startOfReply } from '../../components/trace/selection';
import type { TraceViewProps } from '../../components/trace/view-props';
import { keys } from '../../data/freshness';
import { queryClient } from '../../data/query-client';
import { navigate } from '../../data/url';
import { Field, Radio, Select, TextArea } from '../../ui/controls';
import { Notice } from '../../ui/feedback';
import FetchExactTokens from './FetchExactTokens';
import { ReplayDialog } from './ReplayDialog';
import type { RecordText, ReplayState } from './use-replay';
import { resultUrl } from './VerdictList';

interface Props {
  mode: ReplayOptions['mode'];
  view: TraceViewProps;
  run: string;
  recordText?: RecordText;
  usualServer?: string;
  /** The reply of the selected call. */
  call: number | undefined;
  onClose(): void;
}

export default function TraceReplayDialog({ mode, view: current, run, recordText, usualServer, call, onClose }: Props) {
  // Results that arrive while it is open must not move the token that it is about.
  const [view] = useState(current);
  const show = (params: (state: ReplayState) => Params) => async (state: ReplayState) => {
    if (!state.result) return;
    await queryClient.invalidateQueries({ queryKey: keys.trace(state.run, state.result) });
    onClose();
    navigate(resultUrl(state.run, state.result, params(state)));
  };
  const common = { run, recordText, usualServer, ids: async () => [view.trace.id], onClose };
  return mode === 'branch' ? (
    <Branch view={view} common={common} show={show} />
  ) : (
    <ResendOrScore mode={mode} view={view} call={call} common={common} show={show} />
  );
}

interface Parts {
  view: TraceViewProps;
  common: Pick<Props, 'run' | 'recordText' | 'usualServer' | 'onClose'> & { ids(): Promise<string[]> };
  show(params: (state: ReplayState) => Params): (state: ReplayState) => void;
}

function ResendOrScore({ mode, view: { trace, selection }, call, common, show }: Parts & Pick<Props, 'mode' | 'call'>) {
  const { sequence, range } = selection;
  const onBranch = sequence.spans.filter(({ node }) => node.sampled).map(({ nodeId }) => nodeId);
  const selected = mode === 'score' && range && range.end - range.start > 1 ? range : undefined;
  const scopes: [label: string, options: Partial<ReplayOptions>][] = [
    [`This call (node ${call})`, { nodes: call === undefined ? [] : [call] }],
    [`This branch (${count(onBranch.length, 'call')})`, { nodes: onBranch }],
    [`The whole trace (${count(repliesOf(trace).length, 'call')})`, {}],
  ];
  if (selected)
    scopes.unshift([
      `The selection (${count(selected.end - selected.start, 'token')})`,
      { range: { node: sequence.lastNode, ...selected } },
    ]);
  const [scope, setScope] = useState('0');
  const options = { mode, ...at(scopes, Number(scope))[1] };

  const isScore = mode === 'score';
  const ranges = isScore ? rangesToScore(trace, options, true) : [];
  const replies = ranges.filter(({ node }) => at(trace.nodes, node).sampled);
  const incomplete = replies.find(({ node }) => lacksExactIds(at(trace.nodes, node)));
  const scorable = sum(replies, ({ node, from, to }) => countScorable(at(trace.nodes, node), from, to));
  const sampled = sum(replies, ({ node }) => replyLength(at(trace.nodes, node)));
  const requests = sum(ranges, ({ node, from, to }) =>
    Math.max(0, Math.min(to, exactLength(at(trace.nodes, node))) - from),
  );
  const scoreAdvice = ({ label, tokenRoutes }: Engine) =>
    tokenRoutes?.scoresOneByOne && (
      <Notice tone="info">
        {label} needs one request for each token, so this takes {count(requests, 'request')} or a few more.{' '}
        {!selected && 'For fewer tokens, or those of the prompt, first select a range in the tokens.'}
      </Notice>
    );
  const whyNoScore = ({ label, tokenRoutes }: Engine) =>
    tokenRoutes?.score
      ? undefined
      : `${label} has no route that scores given tokens. Re-send compares logprobs for as long as the replies agree.`;
  return (
    <ReplayDialog
      {...common}
      title={isScore ? 'Recompute logprobs' : 'Re-send'}
      action={isScore ? 'Get logprobs' : 'Re-send'}
      options={options}
      advice={
        isScore
          ? scoreAdvice
          : () => <p className="small muted">Each call goes out with its recorded context. No tool is run.</p>
      }
      whyNot={isScore ? whyNoScore : undefined}
      onFinished={show(() => ({
        view: 'replay',
        ...(call !== undefined && startOfReply(trace, call)),
        colour: isScore ? 'score' : undefined,
      }))}
    >
      {incomplete && (
        <Notice tone="warning">
          <strong>
            Only {integer(scorable)} of {count(sampled, 'token')} can get a logprob.
          </strong>{' '}
          The server left tokens or ids out of node {incomplete.node}, and scoring stops at the first.
          <FetchExactTokens
            trace={trace}
            address={{ node: incomplete.node, offset: 0 }}
            run={common.run}
            recordText={common.recordText}
            usualServer={common.usualServer}
            onDone={common.onClose}
          />
        </Notice>
      )}
      <Field label="What">
        <Select
          value={scope}
          options={scopes.map(([label], each) => [String(each), label] as const)}
          onChange={setScope}
        />
      </Field>
    </ReplayDialog>
  );
}

const TYPED = 'typed';
const RESAMPLE = 'resample';

function Branch({ view: { trace, selection, vocabulary }, common, show }: Parts) {
  const { sequence, position = 0 } = selection;
  const { node, nodeId, start } = sequence.spanAt(position);
  const offset = position - start;
  const own = node.tokenIds[offset];
  const others = (node.alternatives?.[offset] ?? []).filter(({ tokenId }) => tokenId !== undefined && tokenId !== own);
  const [choice, setChoice] = useState(others[0] ? String(others[0].tokenId) : TYPED);
  const [text, setText] = useState('');
  const [times, setTimes] = useState('4');
  const candidates = [
    {
      id: own,
      label: tokenLabel(node, offset, vocabulary),
      logprob: valueAt(node, node.alternativesAreScored ? 'scoredLogprobs' : 'logprobs', offset),
    },
    ...others.map(({ tokenId, text: spelled, logprob }) => ({
      id: tokenId,
      label: bytesLabel(vocabulary?.bytesOf(tokenId ?? -1) ?? (spelled ? toUtf8(spelled) : undefined), tokenId),
      logprob,
    })),
  ].filter(({ id }) => id !== UNKNOWN_ID);
  const hasPrompt = idsBefore(trace, nodeId, offset) !== undefined;
  const whyNot = ({ label, tokenRoutes, renderPrompt }: Engine) => {
    const instead = 'Choose another server, or open the call in the playground and edit it there.';
    if (!tokenRoutes) return `Branching needs ids, and ${label} has no route that takes token ids. ${instead}`;
    return hasPrompt || renderPrompt
      ? undefined
      : `The prompt's ids were not recorded, and ${label} cannot render it. ${instead}`;
  };
  const radio = (value: string) => ({ name: 'choice', checked: choice === value, onChange: () => setChoice(value) });
  const put = choice === TYPED ? { text } : { ids: choice === RESAMPLE ? [] : [Number(choice)] };
  return (
    <ReplayDialog
      {...common}
      title={`Branch at token ${integer(position)}`}
      action="Continue"
      options={{ mode: 'branch', branch: { node: nodeId, offset, count: Number(times), ...put } }}
      whyNot={whyNot}
      advice={() => (
        <p className="small muted">
          The server gets{' '}
          {hasPrompt ? `the ${count(position, 'id')}` : "its own rendering of the prompt, the reply's ids"} before this
          token and then your choice, with every sampling field set.
        </p>
      )}
      onFinished={show(({ verdicts }) => ({
        view: 'tokens',
        node: verdicts.find(({ added }) => added !== undefined)?.added,
        offset,
      }))}
    >
      <div className="branch-choices" role="radiogroup" aria-label="In its place">
        {candidates.map(({ id, label, logprob }) => (
          <Radio key={id} {...radio(String(id))}>
            <bdi className="mono clip">{label}</bdi>
            {id === own && <span className="tag">recorded</span>}
            <span className="grow number muted">{decimal(logprob, 2)}</span>
          </Radio>
        ))}
        <Radio {...radio(RESAMPLE)}>Let the model choose</Radio>
        <Radio {...radio(TYPED)}>Typed text</Radio>
      </div>
      {!others.length && (
        <p className="small muted">This token has no recorded alternatives. Get logprobs fills them in.</p>
      )}
      <div className="field-grid branch-text">
        <Field label="Text">
          <TextArea
            className="mono"
            rows={1}
            value={text}
            placeholder="A leading space counts"
            onChange={(typed) => {
              setText(typed);
              setChoice(TYPED);
            }}
          />
        </Field>
        <Field label="Continuations">
          <Select
            value={times}
            options={[1, 2, 4, 8, 16, MAX_BRANCHES].map((each) => [String(each), String(each)] as const)}
            onChange={setTimes}
          />
        </Field>
      </div>
    </ReplayDialog>
  );
}
