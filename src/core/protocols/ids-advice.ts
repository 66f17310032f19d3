import type { Exchange } from '../trace/exchange';
import type { Protocol } from './protocol';

const WITH_IDS = 'vLLM, SGLang or llama.cpp';

/** How a call like this one could get all of its ids. `hasGaps` says that the server sent only some. */
export function adviseOnCall(protocol: Protocol, { proxy, request, streamed }: Exchange, hasGaps: boolean): string {
  const { label, bridge, idsAdvice } = protocol;
  if (protocol.readPrompts) return `The proxy adds nothing to a ${label} call. ${idsAdvice ?? ''}`.trim();
  if (bridge) {
    const setting = bridge.blocksCapture ? '' : ` and "${bridge.setting}": "bridge" in the upstream's config`;
    return `${label} replies carry no ids. The proxy gets them from ${WITH_IDS} over Chat, with --capture tokens${setting}.`;
  }
  const wasCaptured = proxy?.added.some(({ layer }) => layer === 'capture');
  if (hasGaps) {
    const fetching = 'The Trace page can fetch the exact tokens';
    return streamed
      ? `The stream left tokens out. ${fetching}, and with --capture tokens the proxy does not stream.`
      : `The server left tokens out. ${fetching}.`;
  }
  if (wasCaptured || request?.return_token_ids === true)
    return `This server was asked for ids and did not give them. Use one that does, such as ${WITH_IDS}.`;
  return proxy
    ? `The proxy did not ask for ids. Start Tokenloupe with --capture tokens, which gets them from ${WITH_IDS}.`
    : 'The logged call did not get them. Run the rollouts through the proxy with --capture tokens.';
}
