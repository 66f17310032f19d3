import { editableProtocolOf, protocolOf } from '../protocols';
import { fieldName } from '../protocols/protocol';
import { readError } from '../protocols/reducer';
import { type JsonObject, withoutUndefined } from '../support/json';
import { clamp } from '../support/lists';
import { ellipsis } from '../support/words';
import { promptOf } from './prompts';
import { type Draw, type ProbeReply, readProbeReply } from './reply';
import type { ProbeCost, ProbeProgress, ProbeTarget } from './result';
import type { ProbeStep } from './steps';

const SHORTEST_REPLY = 4;

export interface ProbeOptions {
  signal?: AbortSignal;
  onProgress?(progress: ProbeProgress): void;
}

/** Sends the probe's requests one at a time, keeps count, and holds each step to its allowance. */
export class ProbeClient {
  readonly spent: ProbeCost = { requests: 0, tokens: 0 };
  /** The server's reason for the latest request that failed. */
  refusal = '';
  lengthField: string;
  seeded = false;
  private readonly sent = new Map<ProbeStep, number>();
  private turns = 0;

  constructor(
    private readonly target: ProbeTarget,
    private readonly options: ProbeOptions,
  ) {
    this.lengthField = fieldName(protocolOf(target.protocol), 'max_tokens');
  }

  left(step: ProbeStep): number {
    return step.requests - (this.sent.get(step) ?? 0);
  }

  /** A turn picks the prompt and the seed. Requests that share one sample alike until their settings part them. */
  nextTurn(): number {
    return this.turns++;
  }

  /** Undefined if the request failed or the step has no requests left. */
  async ask(
    step: ProbeStep,
    fields: JsonObject,
    turn = this.nextTurn(),
    promptTurn = turn,
  ): Promise<ProbeReply | undefined> {
    const { signal, onProgress } = this.options;
    signal?.throwIfAborted();
    if (this.left(step) <= 0) return undefined;
    onProgress?.({ step: step.label, ...this.spent });
    this.sent.set(step, (this.sent.get(step) ?? 0) + 1);
    this.spent.requests++;
    const body = withoutUndefined({
      ...this.target.base,
      [editableProtocolOf(this.target.protocol).form.messagesField]: [{ role: 'user', content: promptOf(promptTurn) }],
      [this.lengthField]: step.replyLength,
      // A new seed each turn makes a probe repeatable, and overrides a seed that the server was launched with.
      seed: this.seeded ? turn + 1 : undefined,
      ...fields,
    });
    const { status, json } = await unlessAborted(() => this.target.send(body), signal);
    const error = readError(json);
    if (status >= 300 || error) {
      this.refusal = `HTTP ${status}${error ? `: ${ellipsis(error.message.replace(/\s+/g, ' '), 300)}` : ''}`;
      return undefined;
    }
    const reply = readProbeReply(protocolOf(this.target.protocol), body, json);
    this.spent.tokens += reply.tokens ?? (reply.draws.length || step.replyLength);
    return reply;
  }

  /** Gathers draws until there are enough, passing over requests that fail. */
  async collect(
    step: ProbeStep,
    fields: JsonObject,
    enough: (draws: Draw[]) => boolean = () => false,
    mostRequests = step.requests,
  ): Promise<Draw[]> {
    const draws: Draw[] = [];
    let length = step.replyLength;
    for (let sent = 0; sent < mostRequests && this.left(step) > 0; sent++) {
      const reply = await this.ask(step, { ...fields, [this.lengthField]: length });
      // llama.cpp answers 500 when a reply is not valid UTF-8, which a shorter one is more likely to be.
      length = clamp(reply ? length * 2 : length >> 1, SHORTEST_REPLY, step.replyLength);
      draws.push(...(reply?.draws ?? []));
      if (draws.length && enough(draws)) break;
    }
    return draws;
  }
}

function unlessAborted<T>(start: () => Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => reject(signal?.reason);
    signal?.addEventListener('abort', abort, { once: true });
    start()
      .then(resolve, reject)
      .finally(() => signal?.removeEventListener('abort', abort));
  });
}
