import { skipToken, useQuery } from '@tanstack/react-query';
import { conversationOf, readConversation } from '../../../core/audit/conversation';
import type { Audit } from '../../../core/audit/result';
import { packTrace } from '../../../core/recordings/lazy-wire';
import { isObject, type JsonObject, parseJson } from '../../../core/support/json';
import { errorText } from '../../../core/support/words';
import type { Vocabulary } from '../../../core/tokenizer/vocabulary';
import type { Trace } from '../../../core/trace/trace';
import { versionOf } from '../../data/findings';
import { useSettled } from '../../ui/hooks';
import { withAuditor } from './auditor';
import { type Side, type Template, useDraft } from './draft';

export interface Rollout {
  run: string;
  trace: Trace;
  /** The last node of the branch to try. */
  leaf: number;
  vocabulary?: Vocabulary;
}

/** What the templates are tried on. */
export type Input = 'scripted' | 'conversation' | Rollout;

const PAUSE_MS = 300;

function naming<T>(place: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw new Error(`${place}: ${errorText(error)}`);
  }
}

export const readKwargs = (text: string): JsonObject =>
  naming('chat_template_kwargs', () => {
    const value = parseJson(text.trim() || '{}');
    if (!isObject(value)) throw new Error('expected a JSON object');
    return value;
  });

function audit({ files, kwargs, tokenizer }: Template, input: Input, typed: string, signal: AbortSignal) {
  const request = { files, tokenizer, kwargs: readKwargs(kwargs) };
  return withAuditor(tokenizer, signal, async (auditor): Promise<Audit> => {
    if (input === 'scripted') return auditor.audit(request);
    if (input === 'conversation')
      return auditor.auditConversation(
        request,
        naming('The conversation', () => readConversation(parseJson(typed))),
      );
    const audited = await auditor.auditConversation(request, conversationOf(input.trace, input.leaf));
    if (audited.results.some(({ check, result }) => check === 'renders' && result === 'fail')) return audited;
    const table = tokenizer ? undefined : input.vocabulary?.table;
    const compared = await auditor.compareRollout(request, packTrace(input.trace), table);
    return { ...audited, results: [...compared, ...audited.results] };
  });
}

export interface Audited {
  side: Side;
  name: string;
  audit?: Audit;
  error: Error | null;
  /** `audit` is of an earlier text. */
  isBusy: boolean;
  retry(): void;
}

/** Undefined if that side has no template. */
export function useAudit(side: Side, input: Input): Audited | undefined {
  const now = useDraft((draft) => draft[side]);
  const typedNow = useDraft(({ conversation }) => (input === 'conversation' ? conversation : ''));
  const [template, typed] = [useSettled(now, PAUSE_MS), useSettled(typedNow, PAUSE_MS)];
  const subject =
    typeof input === 'string'
      ? input
      : [versionOf(input.trace), input.leaf, input.vocabulary && versionOf(input.vocabulary.table)].join();
  const about = `${subject} ${template?.name}`;
  const { data, error, isFetching, refetch } = useQuery<Audit>({
    queryKey: ['audit', about, template, typed],
    queryFn: template ? ({ signal }) => audit(template, input, typed, signal) : skipToken,
    // Results stay through an edit, but never stand for another template or conversation.
    placeholderData: (earlier, query) => (query?.queryKey[1] === about ? earlier : undefined),
    structuralSharing: false,
    gcTime: 10_000,
  });
  if (!now) return undefined;
  const isSame = now.name === template?.name;
  return {
    side,
    name: now.name,
    audit: isSame ? data : undefined,
    error: isSame ? error : null,
    isBusy: isFetching || now !== template || typedNow !== typed,
    retry: refetch,
  };
}
