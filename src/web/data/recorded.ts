import { queryOptions } from '@tanstack/react-query';
import type { EngineId } from '../../core/engines/upstream';
import { pathOf } from '../../core/protocols/protocol';
import { toUtf8 } from '../../core/support/bytes';
import { canonicalJson, type JsonObject } from '../../core/support/json';
import type { Header, ProtocolId } from '../../core/trace/exchange';
import { json, request } from './api';
import { queryClient } from './query-client';

export interface RecordedExchange {
  title: string;
  /** The server that answered, or `scripted`. */
  source: string;
  engine: EngineId;
  dialect: ProtocolId;
  request: JsonObject;
  status: number;
  headers: Header[];
  body: string;
}

export const recordedQuery = queryOptions({
  queryKey: ['recorded'],
  queryFn: (): Promise<RecordedExchange[]> => json(request('examples/recorded.json')),
});

const FRAME_INTERVAL_MS = 45;

const UNMATCHED =
  'The Recorded endpoint only plays back its presets, and this request is not one of them. ' +
  'To send your own, add a server: use the button beside the server list, or start Tokenloupe with --upstream URL.';

function paced(body: string): ReadableStream<Uint8Array> {
  const frames = body.split(/(?<=\n\n)/);
  return new ReadableStream({
    async pull(controller) {
      await new Promise((resolve) => setTimeout(resolve, FRAME_INTERVAL_MS));
      const frame = frames.shift();
      if (frame === undefined) controller.close();
      else controller.enqueue(toUtf8(frame));
    },
  });
}

/** Requests are handed to MSW directly. With no service worker installed, it cannot see any other traffic. */
export async function fetchRecorded(path: string, init: RequestInit): Promise<Response> {
  const [{ getResponse, HttpResponse, http }, { EDITABLE_PROTOCOLS }, exchanges] = await Promise.all([
    import('msw'),
    import('../../core/protocols'),
    queryClient.ensureQueryData(recordedQuery),
  ]);
  const handlers = EDITABLE_PROTOCOLS.map((protocol) =>
    http.post(`*${pathOf(protocol)}`, async ({ request }) => {
      const asked = canonicalJson(await request.json());
      const match = exchanges.find((each) => each.dialect === protocol.id && canonicalJson(each.request) === asked);
      if (!match) return HttpResponse.json(protocol.errorBody(404, UNMATCHED), { status: 404 });
      return new HttpResponse(paced(match.body), { status: match.status, headers: match.headers });
    }),
  );
  return (
    (await getResponse(handlers, new Request(`http://recorded.invalid${path}`, init))) ??
    new Response(null, { status: 404 })
  );
}
