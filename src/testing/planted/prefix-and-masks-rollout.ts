import { random } from '../generate';
import { encode } from '../token-server';

const MODEL = 'Qwen/Qwen3-8B';
const HEADER = '<|im_start|>assistant\n';

/** Builds a verifiers episode in Qwen3's chat format, one message at a time. */
export class Rollout {
  nodes = [];
  calls = [];
  tools = [];
  /** The node that the next message follows. */
  tip = undefined;

  constructor(name) {
    this.name = name;
    this.next = random([...name].reduce((seed, letter) => seed * 31 + letter.charCodeAt(0), 7) % 2 ** 31);
  }

  /** Goes back to `node`, or to a new root, so that the next message forks. */
  from(node) {
    this.tip = node;
    return this;
  }

  /** A sampled reply ends at its stop token, so the newline after it opens the next node. */
  get lead() {
    return this.nodes[this.tip]?.sampled ? '\n' : '';
  }

  add(message, ids, sampledFrom = ids.length) {
    const mask = ids.map((_, offset) => offset >= sampledFrom);
    const logprobs = mask.filter(Boolean).map(() => -Number((0.0002 + this.next() ** 6 * 2.5).toFixed(4)));
    const node = { parent: this.tip, message, sampled: sampledFrom < ids.length, token_ids: ids, mask, logprobs };
    this.tip = this.nodes.push(node) - 1;
    return this;
  }

  say(role, content, { lead = this.lead, text = content, ...fields } = {}) {
    const body = role === 'tool' ? `user\n<tool_response>\n${text}\n</tool_response>` : `${role}\n${text}`;
    return this.add({ role, content, ...fields }, encode(`${lead}<|im_start|>${body}<|im_end|>\n`));
  }

  /** `pieces` are encoded one by one, which is how a sampler's own split is staged. */
  reply(content, { pieces = [content], ending = '<|im_end|>', finish = 'stop', sampling = {}, ...fields } = {}) {
    const header = encode(HEADER);
    const sampled = [...pieces, ending].flatMap((piece) => (piece ? encode(piece) : []));
    let promptTokens = header.length;
    for (let node = this.nodes[this.tip]; node; node = this.nodes[node.parent]) promptTokens += node.token_ids.length;
    this.add({ role: 'assistant', content, ...fields }, [...header, ...sampled], header.length);
    const start = 1787400000 + 2 * this.calls.length;
    this.calls.push({
      node: this.tip,
      model: MODEL,
      endpoint: '/chat/completions',
      sampling: { temperature: 1, top_p: 1, max_tokens: 1024, ...sampling },
      finish_reason: fields.tool_calls ? 'tool_calls' : finish,
      usage: { prompt_tokens: promptTokens, completion_tokens: sampled.length },
      time: { start, end: start + sampled.length / 40 },
    });
    return this;
  }

  episode() {
    const { name, nodes, calls, tools } = this;
    const rewards = { correct: { score: 1, weight: 1 } };
    const trace = { id: `${name}-rollout`, agent: { model: MODEL }, tools, nodes, calls, rewards, ok: true };
    return { id: `${name}-episode`, ok: true, task: { data: { name } }, traces: [trace] };
  }
}
