import { useQuery } from '@tanstack/react-query';
import { useMemo } from 'react';
import { engineOf } from '../../../core/engines';
import { withCapture } from '../../../core/engines/capture';
import type { Engine } from '../../../core/engines/engine';
import type { ServedModel, UpstreamInfo } from '../../../core/engines/upstream';
import { DIALECT_PATHS } from '../../../core/protocols/dialect';
import type { Header } from '../../../core/protocols/exchange';
import { asString, canonicalJson, type JsonObject } from '../../../core/support/json';
import { recordedQuery } from '../../data/recorded';
import { probeQuery, RECORDED, upstreamsQuery } from '../../data/upstreams';
import { useDraft } from './draft';

/** Where the draft goes and exactly what is sent there. The preview, the snippets and Send all use this. */
export interface Target {
  name: string;
  /** Absent for the Recorded endpoint. */
  upstream?: UpstreamInfo;
  engine: Engine;
  models: ServedModel[];
  /** The kind of server is not known yet, so neither is the body. */
  pending: boolean;
  problem?: string;
  path: string;
  headers: Header[];
  body: JsonObject;
  tokenizerName?: string;
}

export function useTarget(): Target {
  const draft = useDraft((state) => state.draft);
  const upstreams = useQuery(upstreamsQuery);
  const upstream =
    draft.upstream === RECORDED
      ? undefined
      : (upstreams.data?.find(({ name }) => name === draft.upstream) ?? upstreams.data?.[0]);
  const probe = useQuery(probeQuery(upstream?.name));
  const recorded = useQuery({ ...recordedQuery, enabled: !upstream && !upstreams.isPending }).data;
  const pending = upstreams.isPending || (upstream !== undefined && probe.isPending);
  const problem = (upstreams.error ?? probe.error)?.message ?? probe.data?.problem;

  return useMemo(() => {
    const { dialect, body, capture } = draft;
    const preset = upstream
      ? undefined
      : recorded?.find(({ request }) => canonicalJson(request) === canonicalJson(body));
    const engine = engineOf(upstream?.engine ?? probe.data?.engine ?? preset?.engine);
    const models = probe.data?.models ?? [];
    const model = asString(body.model) ?? models[0]?.id;
    const named = model === undefined || 'model' in body ? body : { model, ...body };
    const headers: Header[] = [['content-type', 'application/json']];
    if (dialect === 'messages') headers.push(['anthropic-version', '2023-06-01']);
    return {
      name: upstream?.name ?? RECORDED,
      upstream,
      engine,
      models,
      pending,
      problem,
      path: (dialect === 'chat' && engine.chatPath) || DIALECT_PATHS[dialect],
      headers,
      body: dialect === 'chat' && upstream ? withCapture(named, engine, capture) : named,
      tokenizerName: upstream?.tokenizer ?? models.find(({ id }) => id === model)?.root ?? model,
    };
  }, [draft, upstream, probe.data, recorded, pending, problem]);
}
