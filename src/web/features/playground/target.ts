import { useQuery } from '@tanstack/react-query';
import { useMemo } from 'react';
import { engineOf } from '../../../core/engines';
import { TRAINING_FIELDS, withCapture } from '../../../core/engines/capture';
import type { Engine } from '../../../core/engines/engine';
import type { Detection, ServedModel, UpstreamInfo } from '../../../core/engines/upstream';
import { protocolOf } from '../../../core/protocols';
import { pathOf } from '../../../core/protocols/protocol';
import type { Draft } from '../../../core/recordings/line';
import { asString, canonicalJson, type JsonObject } from '../../../core/support/json';
import type { Header } from '../../../core/trace/exchange';
import { queryClient } from '../../data/query-client';
import { type RecordedExchange, recordedQuery } from '../../data/recorded';
import { detectionQuery, RECORDED, upstreamsQuery } from '../../data/upstreams';
import { useDraft } from './draft';
import { withRawCapture } from './raw-prompt';

/** Where the draft goes and exactly what is sent there. The preview, the snippets and Send all use this. */
export interface Target {
  draft: Draft;
  name: string;
  /** Absent for the Recorded endpoint, and for a server that is missing. */
  upstream?: UpstreamInfo;
  /** The draft names a server that is not listed. It is sent nowhere until the user chooses one. */
  isMissing: boolean;
  engine: Engine;
  models: ServedModel[];
  /** The kind of server is not known yet, so neither is the body. */
  pending: boolean;
  problem?: string;
  path: string;
  headers: Header[];
  /** As the server gets it. */
  body: JsonObject;
  /** As the proxy gets it. The proxy adds the capture fields itself, so that it can drop those that are refused. */
  ownBody: JsonObject;
  tokenizerName?: string;
}

interface Known {
  upstream?: UpstreamInfo;
  detection?: Detection;
  recorded?: RecordedExchange[];
  pending?: boolean;
  problem?: string;
}

function targetOf(draft: Draft, { upstream, detection, recorded, pending = false, problem }: Known): Target {
  const { dialect, body, capture } = draft;
  const protocol = protocolOf(dialect);
  const preset = upstream ? undefined : recorded?.find(({ request }) => canonicalJson(request) === canonicalJson(body));
  const engine = engineOf(upstream?.engine ?? detection?.engine ?? preset?.engine);
  const models = detection?.models ?? [];
  const model = asString(body.model) ?? models[0]?.id;
  const named = model === undefined || 'model' in body ? body : { model, ...body };
  const name = upstream?.name ?? draft.upstream ?? RECORDED;
  const captures = protocol.takesTokenFields && upstream && capture.mode !== 'off';
  // The proxy adds nothing to a raw prompt, so its fields are added here.
  const plain = protocol.readPrompts ? withRawCapture(named, engine, capture) : named;
  const ownBody = captures && capture.trainingMetadata ? { ...named, ...TRAINING_FIELDS, ...named } : plain;
  return {
    draft,
    name,
    upstream,
    isMissing: !upstream && !pending && name !== RECORDED,
    engine,
    models,
    pending,
    problem,
    path: pathOf(protocol, engine),
    headers: [
      ...new Map([['content-type', 'application/json'], ...(protocol.headers ?? []), ...(draft.pasted?.headers ?? [])]),
    ],
    body: captures ? withCapture(ownBody, engine, capture) : plain,
    ownBody,
    tokenizerName: upstream?.tokenizer ?? models.find(({ id }) => id === model)?.root ?? model,
  };
}

/** The target of the draft in the form. */
export function useTarget(): Target {
  const draft = useDraft((state) => state.draft);
  const upstreams = useQuery(upstreamsQuery);
  const upstream = upstreams.data?.find(({ name }) => draft.upstream === undefined || name === draft.upstream);
  const detection = useQuery(detectionQuery(upstream?.name));
  const recorded = useQuery({ ...recordedQuery, enabled: !upstream && !upstreams.isPending }).data;
  const pending = upstreams.isPending || (upstream !== undefined && detection.isPending);
  const problem = (upstreams.error ?? detection.error)?.message ?? detection.data?.problem;
  return useMemo(
    () => targetOf(draft, { upstream, detection: detection.data, recorded, pending, problem }),
    [draft, upstream, detection.data, recorded, pending, problem],
  );
}

/** The target of an earlier call's draft, which goes to its own server or to none. */
export async function targetFor(draft: Draft): Promise<Target> {
  if (draft.upstream === RECORDED) return targetOf(draft, { recorded: await queryClient.fetchQuery(recordedQuery) });
  const upstream = (await queryClient.fetchQuery(upstreamsQuery)).find(({ name }) => name === draft.upstream);
  if (!upstream) throw new Error(`There is no longer a server named "${draft.upstream}".`);
  // A server that was down may be back, and then its kind decides the body.
  const query = detectionQuery(upstream.name);
  const staleTime = queryClient.getQueryData(query.queryKey)?.problem ? 0 : Infinity;
  return targetOf(draft, { upstream, detection: await queryClient.fetchQuery({ ...query, staleTime }) });
}
